//! Receipts, and verifying and exporting an entity's ledger.

use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::profile::With as _;
use super::{ENTITY, Reply, Routes, wakes};
use crate::domain::Export;
use crate::domain::receipt::{PublicKey, SigningKey, Trust};
use crate::server::view::Verified;

pub(super) fn routes() -> Routes {
    Routes::of("ledger")
        .reader(routes!(get_receipt))
        .reader(routes!(verify_ledger))
        .operator(routes!(export_entity))
}

/// Gives a wake's link in the hash chain, as it was signed.
#[utoipa::path(get, context_path = ENTITY, path = "/wakes/{wake}/receipt",
    responses((status = 200, body = Object)))]
async fn get_receipt(asked: Asked) -> Reply<Value> {
    Ok(Json(json!(wakes::finished(&asked, asked.number("wake")?).await?.receipt)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Trusted {
    /// The public keys that may have signed, in hex, with commas between. Default: the agent's own, if it has one.
    keys: Option<String>,
    /// Requires signatures only from this wake on.
    signed_from: Option<u64>,
    /// Requires every wake from this one on to be there, whatever the ledger says of retention.
    kept_from: Option<u64>,
}

/// Checks an entity's ledger. If it does not hold, the reply is a 409 that names the first record at fault.
#[utoipa::path(get, context_path = ENTITY, path = "/verify", params(Trusted),
    responses((status = 200, body = Verified)))]
async fn verify_ledger(asked: Asked, Query(trusted): Query<Trusted>) -> Reply<Verified> {
    let (scope, entity) = asked.entity()?;
    let keys: Vec<PublicKey> = match trusted.keys {
        Some(keys) => keys.split(',').map(str::parse).collect::<Result<_, _>>()?,
        None => scope.policy().signing_key.iter().map(SigningKey::public_key).collect(),
    };
    let trust = Trust::chain_only()
        .with(keys, Trust::or_key)
        .with(trusted.signed_from, Trust::signed_from)
        .with(trusted.kept_from, Trust::kept_from);
    Ok(Json(scope.verify(entity, &trust).await?.into()))
}

/// Gives everything that is stored about an entity, its data included, in a form that verifies without the store.
#[utoipa::path(get, context_path = ENTITY, path = "/export", responses((status = 200, body = Object)))]
async fn export_entity(asked: Asked) -> Reply<Export> {
    let (scope, entity) = asked.entity()?;
    Ok(Json(scope.export(entity).await?))
}
