//! What the pages share. maud escapes every value, and `text` spells out what would reorder it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use maud::{DOCTYPE, Html, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::{Plan, Summary};
use crate::cli::kubectl::text::{self, Tone};
use crate::cli::kubectl::{fleet, outline};
use crate::diagnostic::Diagnostics;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

const KEYS: [(&str, &str); 9] = [
    ("j k", "Next and previous item"),
    ("Enter", "Open or fold it"),
    ("e", "Open or fold every change"),
    ("/", "Filter"),
    ("a", "Approve"),
    ("r", "Reject"),
    ("w", "All Workspaces"),
    ("t", "Light or dark"),
    ("?", "This list"),
];

pub struct Site {
    pub root: String,
    pub server: String,
    pub user: String,
}

impl Site {
    pub fn fleet(&self) -> String {
        format!("{}/workspaces", self.root)
    }

    pub fn workspace(&self, namespace: &str, name: &str) -> String {
        self.object("workspaces", namespace, name)
    }

    pub fn plan(&self, namespace: &str, name: &str) -> String {
        self.object("plans", namespace, name)
    }

    fn object(&self, kind: &str, namespace: &str, name: &str) -> String {
        let [namespace, name] = [namespace, name].map(|part| utf8_percent_encode(part, IN_A_PATH));
        format!("{}/{kind}/{namespace}/{name}", self.root)
    }

    pub fn page(&self, title: &str, content: Html) -> Html {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (text::line(title)) " · loam" }
                    link rel="icon" href={ (self.root) "/icon.svg" };
                    link rel="stylesheet" href={ (self.root) "/page.css" };
                    script type="module" src={ (self.root) "/page.js" } {}
                }
                body {
                    header .bar {
                        a #home href=(self.fleet()) { img src={ (self.root) "/icon.svg" } alt=""; "loam" }
                        span #offline .bad role="status" hidden { "Not connected. Is kubectl loam ui still running?" }
                        span .who { (text::line(&self.user)) " at " (self.server) }
                        button #theme { "Theme" }
                        button #help { "Keys " kbd { "?" } }
                    }
                    (trouble(None))
                    (content)
                    dialog #keys aria-label="Keys" {
                        dl { @for (keys, what) in KEYS {
                            dt { @for key in keys.split(' ') { kbd { (key) } " " } } dd { (what) }
                        } }
                        .buttons { button data-close { "Close" } }
                    }
                }
            }
        }
    }

    /// A Workspace's Plans, newest first.
    pub fn history(&self, plans: &[Plan], open: Option<&str>) -> Html {
        html! {
            section #history {
                h2 { "History" }
                @if plans.is_empty() { p .faint { "No Plans yet." } }
                ol { @for plan in plans {
                    @let name = plan.name_any();
                    @let current = (open == Some(&name)).then_some("page");
                    li { a id={ "past-" (name) } data-item[open.is_none()] aria-current=[current]
                        href=(self.plan(&plan.namespace().unwrap_or_default(), &name)) {
                        code { (name) }
                        (counts(plan.status.as_ref().and_then(|status| status.summary)))
                        span .faint {
                            span class=(class(fleet::phase_tone(plan.phase()))) { (plan.phase()) }
                            @if let Some(who) = &plan.spec.approved_by { " · " (text::line(who)) }
                            @for option in outline::options(plan).iter().take(2) { " · " (text::line(option)) }
                        }
                        (age(plan.creation_timestamp().as_ref()))
                    } }
                } }
            }
        }
    }
}

pub fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Notice => "notice",
        Tone::Bad => "bad",
        Tone::Busy => "busy",
    }
}

pub fn badge(label: &str, tone: Tone) -> Html {
    html! { span .badge .(class(tone)) { (text::line(label)) } }
}

pub fn counts(summary: Option<Summary>) -> Html {
    html! { span .counts { @for (count, tone) in summary.into_iter().flat_map(fleet::counts) {
        span class=(class(tone)) { (count) } " "
    } } }
}

/// The script keeps it current.
pub fn age(since: Option<&Time>) -> Html {
    html! { @if let Some(Time(since)) = since { time .faint datetime=(since) title=(since) { (text::age(*since)) } } }
}

pub fn problem(errors: &Diagnostics) -> Html {
    html! { @for error in errors.iter() {
        .callout.bad role="alert" {
            strong { (text::line(&error.summary)) }
            p { (text::plain(&error.detail)) }
            @if let Some(hint) = &error.hint { p { (text::plain(hint)) } }
        }
    } }
}

/// Says why the page has stopped being current.
pub fn trouble(why: Option<Html>) -> Html {
    html! { #trouble { (why.unwrap_or_default()) } }
}

pub fn filter(what: &str) -> Html {
    html! { input #filter type="search" placeholder={ (what) "  /" } aria-label=(what) autocomplete="off"; }
}
