//! `ui`: a page on loopback that acts with the user's own kubeconfig.

mod fleet_page;
mod guard;
mod html;
mod mirror;
mod picture;
mod plan_page;
mod routes;

use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::watcher;
use maud::html;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use self::guard::Guard;
use self::html::Site;
use self::mirror::Mirror;
use super::args::Ui;
use super::cluster::{Cluster, Subject};
use super::fleet::{self, Row};
use super::listed::{AWAITING_APPROVAL, ListedPlan, ListedWorkspace};
use crate::cli::terminal::{eprint, println};
use crate::diagnostic::{Diagnostic, Result};
use crate::run::shutdown_on_signal;

struct App {
    cluster: Cluster,
    site: Site,
    workspaces: Mirror<ListedWorkspace>,
    waiting: Mirror<ListedPlan>,
}

impl App {
    async fn rows(&self) -> Result<Vec<Row>> {
        let (workspaces, waiting) = (self.workspaces.objects().await?, self.waiting.objects().await?);
        Ok(fleet::rows(workspaces.iter().map(|it| &**it), waiting.iter().map(|it| &**it)))
    }
}

pub async fn serve(here: Cluster, args: &Ui) -> Result<()> {
    let cluster = here.across(args.all_namespaces);
    let workspaces = Mirror::start(&cluster, watcher::Config::default());
    let waiting = Mirror::start(&cluster, watcher::Config::default().fields(AWAITING_APPROVAL));
    let deaf = |why| Diagnostic::error(format!("Cannot serve on port {}", args.port)).detail(why);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await.map_err(deaf)?;
    let address = listener.local_addr().map_err(deaf)?;
    let guard = Guard::new(address.port());
    let site = Site { root: guard.root(), server: cluster.server.clone(), user: cluster.user().await? };
    let path = match &args.name {
        None => site.fleet(),
        Some(name) => match here.subject(name).await? {
            Subject::Workspace(workspace) => site.workspace(&here.namespace, &workspace.name_any()),
            Subject::Plan(plan) => site.plan(&here.namespace, &plan.name_any()),
        },
    };
    let app = Arc::new(App { cluster, site, workspaces, waiting });
    // A missing permission or CRD is better told here than in a browser.
    app.rows().await?;

    let stop = shutdown_on_signal()?;
    let url = format!("http://{address}{path}");
    println(&url);
    eprint("Whoever has this address acts as you. Press Ctrl-C to stop.\n");
    let _signpost = (!args.no_browser).then(|| {
        open_browser(&url)
            .inspect_err(|why| eprint(format_args!("Cannot open a browser, so open it yourself: {why}\n")))
    });
    let serving = axum::serve(listener, routes::router(app, guard)).into_future();
    stop.run_until_cancelled(serving).await.transpose().map_err(deaf)?;
    Ok(())
}

/// Through a file that only the user can read, since anyone on the machine can read a browser's arguments.
fn open_browser(url: &str) -> std::io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("loam-").suffix(".html").tempfile()?;
    file.write_all(html! { meta http-equiv="refresh" content={ "0;url=" (url) }; }.into_string().as_bytes())?;
    open::that_detached(file.path())?;
    Ok(file)
}
