//! Times loam, OpenTofu and Terraform on the same work, and checks that they agree. `benches/commands` runs this.

mod cycle;
mod measure;
mod workload;

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;

use self::cycle::Cycle;
use self::measure::Cost;
use self::workload::Workload;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Parser)]
#[command(name = "benches/commands")]
struct Arguments {
    /// Root modules' folders, or `chain` or `aliases`, which are generated
    #[arg(required = true)]
    workloads: Vec<String>,
    #[arg(long)]
    loam: PathBuf,
    /// What loam is compared with
    #[arg(long, value_delimiter = ',', num_args = 0..=1, require_equals = true, default_value = "tofu,terraform")]
    peers: Vec<PathBuf>,
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// In place of each workload's own size, which is mostly its number of resources
    #[arg(long)]
    size: Option<usize>,
    /// Stop after the first plan
    #[arg(long)]
    plan_only: bool,
    /// Leave out the table's head
    #[arg(long)]
    continued: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if !arguments.continued {
        let peers: String = arguments.peers.iter().map(|peer| format!(" {} s |", peer.display())).collect();
        println!("| Workload | Step | loam s |{peers} Ratio | loam CPU s | Providers' CPU s | loam MB | Peer MB |");
        println!("|{}", " --- |".repeat(8 + arguments.peers.len()));
    }
    let mut workloads = arguments.workloads.iter().map(|name| Workload::new(name, arguments.size, arguments.plan_only));
    workloads.try_for_each(|workload| compare(&arguments, &workload))
}

fn compare(arguments: &Arguments, workload: &Workload) -> Result<()> {
    let programs: Vec<&PathBuf> = [&arguments.loam].into_iter().chain(&arguments.peers).collect();
    let mut cycles: Vec<Vec<Cycle>> = programs.iter().map(|_| Vec::new()).collect();
    for _ in 0..arguments.runs {
        for (program, cycles) in programs.iter().zip(&mut cycles) {
            cycles.push(Cycle::run(program, workload)?);
        }
    }
    let first = cycles[0].first().ok_or("--runs must be at least 1")?;
    for (program, cycles) in programs.iter().zip(&cycles) {
        if let Some(difference) = cycles.iter().find_map(|cycle| cycle.differs_from(first)) {
            return Err(format!("{}: {} differs from loam at {difference}", workload.name, program.display()).into());
        }
    }
    for (index, (step, _)) in first.steps.iter().enumerate() {
        let median = |cycles: &Vec<Cycle>| Cost::median(cycles.iter().map(|cycle| cycle.steps[index].1));
        let costs: Vec<Cost> = cycles.iter().map(median).collect();
        println!("| `{}` | {step} | {}", workload.name, row(costs[0], &costs[1..]));
    }
    Ok(())
}

fn row(loam: Cost, peers: &[Cost]) -> String {
    let least = |of: fn(&Cost) -> f64| peers.iter().map(of).min_by(f64::total_cmp);
    let times: String = peers.iter().map(|peer| format!(" {:.3} |", peer.wall)).collect();
    let ratio = least(|peer| peer.wall).map_or(String::new(), |wall| format!("{:.1}", wall / loam.wall));
    let leaner = least(|peer| peer.megabytes).map_or(String::new(), |size| format!("{size:.0}"));
    let Cost { wall, own_cpu, children_cpu, megabytes } = loam;
    format!("{wall:.3} |{times} {ratio} | {own_cpu:.2} | {children_cpu:.2} | {megabytes:.0} | {leaner} |")
}
