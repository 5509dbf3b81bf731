//! Pages, the streams that update them, and the one write.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures::{Stream, StreamExt, stream};
use kube::ResourceExt;
use kube::runtime::watcher;
use maud::{Html, html};
use serde::Deserialize;

use super::guard::{self, Guard};
use super::mirror::Mirror;
use super::plan_page::{self, Content};
use super::{App, fleet_page};
use crate::api::Plan;
use crate::cli::kubectl::cluster::{Kind, newest_first, of_workspace};
use crate::cli::kubectl::{answer, text};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// Lets a burst of changes become one update.
const SETTLE: Duration = Duration::from_millis(400);

type Shared = State<Arc<App>>;
type Named = Path<(String, String)>;

pub fn router(app: Arc<App>, guard: Guard) -> Router {
    let file =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    let pages = Router::new()
        .route("/page.css", file("text/css; charset=utf-8", include_str!("page.css")))
        .route("/page.js", file("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
        .route("/workspaces", get(fleet))
        .route("/workspaces/events", get(fleet_events))
        .route("/workspaces/{namespace}/{name}", get(workspace))
        .route("/workspaces/{namespace}/{name}/events", get(workspace_events))
        .route("/plans/{namespace}/{name}", get(plan))
        .route("/plans/{namespace}/{name}/events", get(plan_events))
        .route("/plans/{namespace}/{name}/answer", post(take_answer));
    Router::new().nest(&guard.root(), pages).with_state(app).layer(middleware::from_fn_with_state(guard, guard::check))
}

fn page(app: &App, title: &str, content: Result<Html>) -> Response {
    match content {
        Ok(content) => app.site.page(title, content).into_response(),
        Err(errors) => {
            let content = html! { main #main { (super::html::problem(&errors)) } };
            (StatusCode::BAD_GATEWAY, app.site.page(title, content)).into_response()
        }
    }
}

/// Each event holds elements that replace those with the same ids.
fn events(updates: impl Stream<Item = Result<Html>> + Send + 'static) -> Response {
    let events = updates.map(|update| {
        let trouble = update.as_ref().err().map(super::html::problem);
        let elements = html! { (super::html::trouble(trouble)) (update.unwrap_or_default()) };
        Ok::<_, !>(Event::default().data(serde_json::json!(elements.into_string()).to_string()))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// Once at the start, and then after each change to the fleet or to `plans`.
fn changes<K: Kind>(app: &App, plans: Mirror<K>) -> impl Stream<Item = ()> + use<K> {
    let later = stream::unfold((app.workspaces.clone(), plans), async |(mut workspaces, mut plans)| {
        tokio::select! {
            () = workspaces.changed() => {}
            () = plans.changed() => {}
        }
        tokio::time::sleep(SETTLE).await;
        Some(((), (workspaces, plans)))
    });
    stream::iter([()]).chain(later)
}

async fn fleet(State(app): Shared) -> Response {
    let rows = app.rows().await;
    page(&app, "Workspaces", rows.map(|rows| fleet_page::all(&app.site, &app.cluster.scope(), &rows)))
}

async fn fleet_events(State(app): Shared) -> Response {
    events(changes(&app, app.waiting.clone()).then(move |()| {
        let app = app.clone();
        async move { Ok(fleet_page::live(&app.site, &app.rows().await?)) }
    }))
}

async fn workspace(State(app): Shared, Path((namespace, name)): Named) -> Response {
    let content = async {
        let plans = app.cluster.within(&namespace)?.plans_of(&name).await?;
        let live = fleet_page::one(&app.site, &app.rows().await?, &namespace, &name, &plans)?;
        Ok(html! { main #main { (live) } })
    };
    page(&app, &name, content.await)
}

async fn workspace_events(State(app): Shared, Path((namespace, name)): Named) -> Response {
    let Ok(mirror) = watch_plans(&app, &namespace, &name) else { return StatusCode::NOT_FOUND.into_response() };
    events(changes(&app, mirror.clone()).then(move |()| {
        let (app, mirror, namespace, name) = (app.clone(), mirror.clone(), namespace.clone(), name.clone());
        async move {
            let plans = history(&mirror).await?;
            fleet_page::one(&app.site, &app.rows().await?, &namespace, &name, &plans)
        }
    }))
}

fn watch_plans(app: &App, namespace: &str, workspace: &str) -> Result<Mirror<Plan>> {
    let selector = watcher::Config::default().fields(&of_workspace(workspace)?);
    Ok(Mirror::start(&app.cluster.within(namespace)?, selector))
}

async fn history(mirror: &Mirror<Plan>) -> Result<Vec<Plan>> {
    let mut plans: Vec<_> = mirror.objects().await?.into_iter().map(Arc::unwrap_or_clone).collect();
    plans.sort_by_cached_key(newest_first);
    Ok(plans)
}

async fn plan(State(app): Shared, Path((namespace, name)): Named) -> Response {
    let content = async {
        let cluster = app.cluster.within(&namespace)?;
        let plan: Plan = cluster.require(&name).await?;
        let (history, content) = futures::join!(cluster.plans_of(&plan.spec.workspace), Content::read(&cluster, &plan));
        Ok(plan_page::whole(&app.site, &plan, &history?, content.as_ref()))
    };
    page(&app, &name, content.await)
}

async fn plan_events(State(app): Shared, Path((namespace, name)): Named) -> Response {
    let mirror = async {
        let plan: Plan = app.cluster.within(&namespace)?.require(&name).await?;
        watch_plans(&app, &namespace, &plan.spec.workspace)
    };
    let mirror = match mirror.await {
        Ok(mirror) => mirror,
        Err(errors) => return events(stream::iter([Err(errors)])),
    };
    events(changes(&app, mirror.clone()).then(move |()| {
        let (app, mirror, name) = (app.clone(), mirror.clone(), name.clone());
        async move {
            let plans = history(&mirror).await?;
            let plan = plans.iter().find(|plan| plan.name_any() == name);
            let gone = || Diagnostics::from(Diagnostic::error(format!("Plan {name} was deleted")));
            Ok(plan_page::live(&app.site, plan.ok_or_else(gone)?, &plans))
        }
    }))
}

#[derive(Deserialize)]
struct Answer {
    approved: bool,
    shown: String,
}

async fn take_answer(State(app): Shared, Path((namespace, name)): Named, Json(given): Json<Answer>) -> Response {
    let send = async { answer::send(&app.cluster.within(&namespace)?, &name, &given.shown, given.approved).await };
    match send.await {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(errors) => (StatusCode::CONFLICT, text::plain(&errors.to_string())).into_response(),
    }
}
