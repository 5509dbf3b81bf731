//! `diff`, and the shorter summary that `approve` shows.

use super::args::{DataFormat, Diff, DiffFormat};
use super::cluster::Cluster;
use super::documents::Published;
use super::outline::{self, Outline};
use super::text::{self, Paint, Tone};
use super::{follow, markdown};
use crate::api::Plan;
use crate::cli::terminal::{print, println, table};
use crate::diagnostic::{Diagnostic, Result};

/// Destroys and replacements are all listed, however many.
const HARMLESS_IN_SUMMARY: usize = 20;

pub async fn run(cluster: &Cluster, args: &Diff, paint: Paint) -> Result<()> {
    let plan = follow::planned(cluster, &args.of.name, args.wait).await?;
    let published = Published::of(cluster, &plan)?;
    match args.output {
        DiffFormat::Text => show(cluster, &plan, paint).await?,
        DiffFormat::Markdown => {
            let (diff, changes) = futures::try_join!(published.diff(), published.changes())?;
            print(markdown::comment(&plan, &text::plain(&diff), &changes));
        }
        DiffFormat::Json => println(text::plain(&published.json().await?)),
        DiffFormat::Yaml => {
            let tree = serde_json::from_str::<serde_json::Value>(&published.json().await?);
            let tree = tree.map_err(|why| Diagnostic::error("Cannot write the plan as YAML").detail(why))?;
            print(text::data(&tree, DataFormat::Yaml)?);
        }
    }
    Ok(())
}

pub async fn show(cluster: &Cluster, plan: &Plan, paint: Paint) -> Result<()> {
    let diff = text::plain(&Published::of(cluster, plan)?.diff().await?);
    print(format_args!("{}\n{}", heading(plan, paint), painted(&diff, paint)));
    Ok(())
}

pub async fn summary(cluster: &Cluster, plan: &Plan, paint: Paint) -> Result<String> {
    let published = Published::of(cluster, plan)?;
    let (diff, changes) = futures::try_join!(published.diff(), published.changes())?;
    let diff = text::plain(&diff);
    let Outline { before, changes, after } = Outline::new(&diff, &changes);
    let dangerous = changes.iter().filter(|section| outline::destroys(section.entry.action)).count();
    let rows = changes.iter().take(dangerous + HARMLESS_IN_SUMMARY).map(|section| {
        let (verb, tone) = outline::verb(section.entry.action);
        let cause = paint.line(Tone::Faint, [&section.causes[..], &section.traces].concat().join("; "));
        vec![format!("  {}", paint.line(tone, verb)), text::line(&section.entry.address), cause]
    });
    let mut list = table(rows);
    if let more @ 1.. = changes.len().saturating_sub(dangerous + HARMLESS_IN_SUMMARY) {
        list += &format!("  and {more} more, which `kubectl loam diff` shows\n");
    }
    let parts = [heading(plan, paint), painted(&before, paint), list, painted(&after, paint)];
    Ok(parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n"))
}

fn heading(plan: &Plan, paint: Paint) -> String {
    let revision = plan.status.as_ref().and_then(|status| status.revision.as_ref());
    let revision = revision.map_or_default(|revision| format!("From {}\n", text::line(revision)));
    let notes: String = outline::notes(plan).iter().map(|note| text::line(note) + "\n").collect();
    format!("{}: {}\n{revision}{notes}", paint.line(Tone::Strong, outline::title(plan)), plan.phase())
}

fn painted(diff: &str, paint: Paint) -> String {
    outline::toned(diff).map(|(tone, line)| paint.safe(tone, line) + "\n").collect()
}
