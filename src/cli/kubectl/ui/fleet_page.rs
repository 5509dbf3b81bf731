//! The page of all Workspaces, and that of one.

use maud::{Html, html};

use super::html::{Site, age, badge, class, counts, filter};
use super::picture::{self, Node};
use crate::api::{Plan, shorten};
use crate::cli::kubectl::fleet::{self, Dependencies, Row, Standing};
use crate::cli::kubectl::text::{self, Tone};
use crate::diagnostic::{Diagnostic, Result};

const MAX_REASON_BYTES: usize = 240;

pub fn all(site: &Site, scope: &str, rows: &[Row]) -> Html {
    html! {
        main #main {
            .title { h1 { "Workspaces " span .faint { "in " (scope) } } (filter("Filter Workspaces")) }
            (live(site, rows))
        }
    }
}

pub fn live(site: &Site, rows: &[Row]) -> Html {
    let (urgent, others) = rows.split_at(rows.partition_point(|row| row.standing.needs_attention()));
    html! {
        p #tally { @for (standing, count) in fleet::tally(rows) {
            @let (words, tone) = standing.describe();
            (badge(&format!("{count} {words}"), tone)) " "
        } }
        section #urgent {
            h2 { "Needs attention" }
            @if rows.is_empty() { p .faint { "No Workspaces. " code { "kubectl loam ui -A" } " looks everywhere." } }
            @else if urgent.is_empty() { p .faint { "Nothing awaits approval, has drifted or has failed." } }
            (list(site, urgent))
        }
        (graph(site, &Dependencies::new(rows)))
        section #others { @if !others.is_empty() { h2 { "Others" } (list(site, others)) } }
    }
}

pub fn one(site: &Site, rows: &[Row], namespace: &str, name: &str, plans: &[Plan]) -> Result<Html> {
    let row = rows.iter().find(|row| row.id.namespace == namespace && row.id.name == name);
    let row = row.ok_or_else(|| Diagnostic::error(format!("There is no Workspace {namespace}/{name} in view")))?;
    Ok(html! {
        section #head {
            nav { a href=(site.fleet()) { "Workspaces" } " / " (namespace) }
            .title { h1 { (name) " " (badge(&row.reason, row.standing.describe().1)) } }
            p .message { (text::plain(&row.message)) }
            @if let Some(drift) = row.drift.as_ref().filter(|_| row.standing != Standing::Drifted) {
                .callout.notice { strong { "Drifted" } p { (text::plain(drift)) } }
            }
            @if let Some(count) = row.resource_count { p .faint { "Resources in the state: " (count) } }
        }
        (graph(site, &Dependencies::new(rows).through(&row.id)))
        (site.history(plans, None))
    })
}

/// Straight to the Plan, if there is one to answer.
fn target(site: &Site, row: &Row) -> String {
    match row.plan.as_ref().filter(|_| row.standing == Standing::AwaitingApproval) {
        Some(plan) => site.plan(&row.id.namespace, plan),
        None => site.workspace(&row.id.namespace, &row.id.name),
    }
}

fn list(site: &Site, rows: &[Row]) -> Html {
    html! { .list { @for row in rows {
        a .row id={ "row-" (row.id.namespace) "/" (row.id.name) } href=(target(site, row)) data-item {
            span .name { span .faint { (row.id.namespace) "/" } strong { (row.id.name) } } " "
            span { (badge(&row.reason, row.standing.describe().1)) } " "
            (counts(row.summary))
            span .why { (text::line(&shorten(&row.message, MAX_REASON_BYTES))) }
            (age(row.since.as_ref()))
        }
    } } }
}

fn graph(site: &Site, Dependencies { nodes, edges }: &Dependencies) -> Html {
    let nodes = nodes.iter().map(|(id, row)| Node {
        label: id.name.clone(),
        note: format!("{} · {}", id.namespace, row.map_or("not in view", |row| &row.reason)),
        class: class(row.map_or(Tone::Faint, |row| row.standing.describe().1)),
        href: row.map_or_else(|| site.workspace(&id.namespace, &id.name), |row| target(site, row)),
    });
    html! { section #graph { @if !edges.is_empty() {
        h2 { "Dependencies" }
        (picture::draw(&nodes.collect::<Vec<_>>(), edges))
    } } }
}
