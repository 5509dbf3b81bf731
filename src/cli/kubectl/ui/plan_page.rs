//! The page of a Plan. Its changes are written once, and the rest follows the Plan.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kube::ResourceExt;
use maud::{Html, html};
use regex::Regex;

use super::html::{Site, age, badge, class, filter, problem};
use super::picture::{self, Node};
use crate::api::review::{Graph, Progress};
use crate::api::{ChangeAction, ChangeEntry, Phase, Plan};
use crate::cli::kubectl::answer::identity;
use crate::cli::kubectl::cluster::Cluster;
use crate::cli::kubectl::documents::Published;
use crate::cli::kubectl::outline::{self, FORCES, Outline, Section};
use crate::cli::kubectl::text::{self, Tone};
use crate::cli::kubectl::{fleet, follow};
use crate::diagnostic::{Diagnostics, Result};

/// How many destroys, replacements and updates start unfolded.
const UNFOLDED: usize = 30;
const RECENT_STEPS: usize = 8;
const ANSWERS: [(&str, &str, &str); 2] =
    [("approve", "Approve", "Exactly this Plan is applied."), ("reject", "Reject", "Nothing is applied.")];

/// What tells the objects of one block apart.
static KEYS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\[(\d+|"([^"\\]|\\.)*")\]| \(deposed object .*\)$"#).expect("a valid pattern"));

#[derive(Default)]
pub struct Content {
    diff: String,
    changes: Vec<ChangeEntry>,
    /// The Plan can be reviewed without it.
    graph: Option<Result<Graph>>,
}

impl Content {
    /// Empty until the Plan has been planned.
    pub async fn read(cluster: &Cluster, plan: &Plan) -> Result<Self> {
        let Ok(published) = Published::of(cluster, plan) else { return Ok(Self::default()) };
        let (diff, changes, graph) = futures::join!(published.diff(), published.changes(), published.graph());
        Ok(Self { diff: text::plain(&diff?), changes: changes?, graph: Some(graph) })
    }
}

pub fn whole(site: &Site, plan: &Plan, history: &[Plan], content: std::result::Result<&Content, &Diagnostics>) -> Html {
    let summary = plan.status.as_ref().and_then(|status| status.summary).unwrap_or_default();
    html! {
        // The script fetches this anew when the head's `shown` differs.
        main #main .plan .unread[content.is_err()] data-shown=(shown(plan)) {
            (head(site, plan, history))
            aside { (progress(plan)) (site.history(history, Some(&plan.name_any()))) }
            #changes { @match content {
                Ok(content) => (changes(content)),
                Err(errors) => (problem(errors)),
            } }
            @for (id, verb, what) in ANSWERS {
                dialog id={ "confirm-" (id) } aria-label=(verb) {
                    h2 { (verb) " " (plan.name_any()) "?" }
                    p { strong .bad[summary.destroy > 0] { (summary) "." } " " (what) }
                    p .bad .refusal role="alert" {}
                    .buttons {
                        button data-close autofocus { "Not now" }
                        button .primary data-answer=(id) data-identity=(identity(plan)) { (verb) }
                    }
                }
            }
        }
    }
}

pub fn live(site: &Site, plan: &Plan, history: &[Plan]) -> Html {
    html! { (head(site, plan, history)) (progress(plan)) (site.history(history, Some(&plan.name_any()))) }
}

/// Differs whenever the changes do. A Plan with none has a diff but no digest.
fn shown(plan: &Plan) -> String {
    format!("{}/{}", identity(plan), plan.status.as_ref().is_some_and(|status| status.diff.is_some()))
}

fn head(site: &Site, plan: &Plan, history: &[Plan]) -> Html {
    let (namespace, name, phase) = (plan.namespace().unwrap_or_default(), plan.name_any(), plan.phase());
    let status = plan.status.as_ref();
    let message = text::plain(plan.message());
    let is_open = |other: &&Plan| !other.phase().is_final() && !other.is_preview();
    let successor = history.iter().find(is_open).filter(|_| phase.is_final()).map(Plan::name_any);
    let label = match phase {
        Phase::AwaitingApproval if plan.spec.approved == Some(true) => "Approved".into(),
        _ => phase.to_string(),
    };
    html! {
        section #head data-shown=(shown(plan)) {
            nav {
                a href=(site.fleet()) { "Workspaces" } " / " (namespace) " / "
                a href=(site.workspace(&namespace, &plan.spec.workspace)) { (plan.spec.workspace) }
            }
            .title {
                h1 { (name) " " span #phase role="status" { (badge(&label, fleet::phase_tone(phase))) } }
                @if plan.awaits_answer() { .buttons {
                    button #reject { "Reject " kbd { "r" } }
                    button #approve .primary { "Approve " kbd { "a" } }
                } }
            }
            @if phase == Phase::Failed { .callout.bad { p { (message) } } } @else { p .message { (message) } }
            p .facts {
                @for option in outline::options(plan) { (badge(&option, Tone::Notice)) }
                @if let Some(revision) = status.and_then(|status| status.revision.as_ref()) {
                    span { "From " code { (text::line(revision)) } }
                }
                @if let Some(who) = &plan.spec.approved_by {
                    @let answered = if plan.spec.approved == Some(true) { "Approved" } else { "Rejected" };
                    span { (answered) " by " (text::line(who)) }
                }
                @if let Some(next) = successor {
                    span { "Now open: " a #successor href=(site.plan(&namespace, &next)) { (next) } }
                }
            }
        }
    }
}

fn progress(plan: &Plan) -> Html {
    let applying = plan.phase() == Phase::Applying;
    html! { section #progress { @match plan.status.as_ref().and_then(|status| status.progress.as_ref()) {
        Some(Progress { total, done, failed, running, recent }) if *total > 0 => {
            h2 { "Progress " span .faint { (done) " of " (total) @if *failed > 0 { ", " (failed) " failed" } } }
            progress max=(total) value=(done) {}
            ol { @for step in running.iter().filter(|_| applying).chain(recent.iter().rev().take(RECENT_STEPS)) {
                @let (what, tone) = follow::describe(step);
                li {
                    code { (text::line(&step.address)) }
                    span class=(class(tone)) { (what) " " (age(step.seconds.is_none().then_some(&step.started_at))) }
                }
            } }
        }
        _ => @if applying { h2 { "Progress" } progress {} },
    } } }
}

fn changes(Content { diff, changes, graph }: &Content) -> Html {
    let Outline { before, changes: sections, after } = Outline::new(diff, changes);
    // The head has the count already.
    let after =
        after.split_once('\n').filter(|(first, _)| first.starts_with("Plan: ")).map_or(&*after, |(_, rest)| rest);
    let unfolded = |place, section: &Section| {
        place < UNFOLDED && (sections.len() <= 3 || outline::danger(section.entry.action) > 1)
    };
    html! {
        @if !before.is_empty() { pre .text { (lines(&before)) } }
        @match graph {
            Some(Ok(graph)) if !graph.edges.is_empty() => (picture(graph, &sections)),
            Some(Err(errors)) => p .faint { "No picture. " (text::line(&errors.to_string())) },
            _ => {},
        }
        @if !sections.is_empty() {
            .toolbar {
                @for (action, count) in actions(sections.iter()) {
                    @let (verb, tone) = outline::verb(action);
                    button .chip .(class(tone)) data-only=(verb) aria-pressed="false" { (count) " " (verb) }
                }
                button #block .chip hidden title="Show every block again" {}
                (filter("Filter changes"))
                button #fold { "Fold " kbd { "e" } }
            }
            .list { @for (place, each) in sections.iter().enumerate() { (change(each, unfolded(place, each))) } }
            p #no-match .faint hidden { "No change matches." }
        }
        @if !after.trim().is_empty() { pre .text { (lines(after.trim_matches('\n'))) } }
    }
}

/// How many have each action, the most dangerous first.
fn actions<'a>(sections: impl Iterator<Item = &'a Section<'a>>) -> Vec<(ChangeAction, usize)> {
    let mut counts: Vec<(ChangeAction, usize)> = Vec::new();
    for section in sections {
        match counts.iter_mut().find(|(action, _)| *action == section.entry.action) {
            Some((_, count)) => *count += 1,
            None => counts.push((section.entry.action, 1)),
        }
    }
    counts
}

fn block(entry: &ChangeEntry) -> String {
    KEYS.replace_all(&entry.address, "").into_owned()
}

fn change(Section { entry, causes, traces, body }: &Section, unfolded: bool) -> Html {
    let (verb, tone) = outline::verb(entry.action);
    html! {
        details data-action=(verb) data-block=(block(entry)) data-item open[unfolded] {
            summary {
                (badge(verb, tone)) " " code { (text::line(&entry.address)) } " "
                span .causes { @for cause in causes { span { (text::line(cause)) } " " } }
                @for trace in traces { span .trace { (trace) } " " }
            }
            pre { (lines(body)) }
        }
    }
}

/// Neighbours of one tone share an element.
fn lines(diff: &str) -> Html {
    let toned: Vec<_> = outline::toned(diff).collect();
    html! { @for run in toned.chunk_by(|a, b| a.0 == b.0) {
        span class=[run.first().map(|(tone, _)| class(*tone))] { @for (_, line) in run {
            @match line.strip_suffix(FORCES) {
                Some(start) => { (start) " " mark { (FORCES.trim_start()) } },
                None => (line),
            }
            "\n"
        } }
    } }
}

fn picture(Graph { blocks, edges }: &Graph, sections: &[Section]) -> Html {
    let mut members: BTreeMap<String, Vec<&Section>> = BTreeMap::new();
    sections.iter().for_each(|section| members.entry(block(section.entry)).or_default().push(section));
    let node = |block: &String| {
        let actions = actions(members.get(block).into_iter().flatten().copied());
        let each = actions.iter().map(|&(action, count)| match (count, outline::verb(action).0) {
            (1, verb) if actions.len() == 1 => verb.into(),
            (count, verb) => format!("{count} {verb}"),
        });
        Node {
            label: block.clone(),
            note: each.collect::<Vec<_>>().join(", "),
            class: class(actions.first().map_or(Tone::Faint, |&(action, _)| outline::verb(action).1)),
            href: format!("#{block}"),
        }
    };
    picture::draw(&blocks.iter().map(node).collect::<Vec<_>>(), edges)
}
