//! Progress of downloads, on standard error: bars on a terminal, and a line now and then in a log.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::terminal::eprint;
use crate::install::Progress;

const BETWEEN_LINES: Duration = Duration::from_secs(10);
const BAR: &str = "  {msg} [{bar:24}] {bytes}/{total_bytes}, {bytes_per_sec}";
const COUNTER: &str = "  {msg} {bytes}, {bytes_per_sec}";

pub fn observer(bars: MultiProgress) -> Arc<dyn Fn(Progress) + Send + Sync> {
    let running = Mutex::new(HashMap::<String, (ProgressBar, Instant)>::new());
    Arc::new(move |Progress { label, received, total, ended }| {
        let mut running = running.lock().unwrap_or_else(PoisonError::into_inner);
        if ended {
            running.remove(label).into_iter().for_each(|(bar, _)| bar.finish_and_clear());
            return;
        }
        let start = || (bars.add(bar(label, total)), Instant::now());
        let (bar, last_line) = running.entry(label.into()).or_insert_with(start);
        bar.set_position(received);
        if bars.is_hidden() && last_line.elapsed() > BETWEEN_LINES {
            let total = total.map_or_default(|total| format!(" of {}", HumanBytes(total)));
            eprint(format_args!("- Still downloading {label}: {}{total}\n", HumanBytes(received)));
            *last_line = Instant::now();
        }
    })
}

fn bar(label: &str, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(if total.is_some() { BAR } else { COUNTER });
    ProgressBar::with_draw_target(total, indicatif::ProgressDrawTarget::hidden())
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "))
        .with_message(format!("Downloading {label}"))
}
