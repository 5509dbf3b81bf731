//! What a run was given from Secrets, for hiding the copies that carry no mark.

use super::credentials::confidential;
use super::inputs::decode_typed;
use super::source;
use crate::api::{HostSecret, ProviderArgument, RemoteSource, RunInputs, VariableInput, VariableSource};
use crate::value::{Marks, Redactor, Value};

/// A Secret of credentials often holds settings too, such as `1` or `true`. Hiding those would garble every message.
const MIN_BYTES_IN_MESSAGES: usize = 6;
const MIN_CREDENTIAL_BYTES: usize = 8;

/// The last words of names whose values say where or who. Those are part of many ids, which a reviewer must see.
const SETTINGS: &str = "ACCOUNT ADDR ADDRESS ARN DATABASE DOMAIN ENDPOINT ENVIRONMENT HOST ID LOCATION NAME NAMESPACE \
    ORG ORGANIZATION OWNER PROFILE PROJECT REGION USER USERNAME ZONE";

/// Everything, for messages and logs.
pub fn all(inputs: &RunInputs) -> Redactor {
    let mut redactor = Redactor::default();
    add(&mut redactor, inputs, |_, text| text.len() >= MIN_BYTES_IN_MESSAGES);
    redactor
}

/// `known` and the credentials, for diffs and outputs.
pub fn with_credentials(mut known: Redactor, inputs: &RunInputs) -> Redactor {
    add(&mut known, inputs, is_credential);
    known
}

/// Those of a source and of `spec.credentials` alone.
pub fn of_hosts(source: Option<&RemoteSource>, credentials: &[HostSecret]) -> Redactor {
    let mut redactor = Redactor::default();
    add_hosts(&mut redactor, source, credentials);
    redactor
}

fn add_hosts(redactor: &mut Redactor, source: Option<&RemoteSource>, credentials: &[HostSecret]) {
    let own = source.and_then(source::secret);
    let texts = credentials.iter().map(|it| &it.secret).chain(own).flat_map(confidential);
    for text in texts.filter(|text| text.len() >= MIN_BYTES_IN_MESSAGES) {
        redactor.add(&Value::string(text).marked(Marks::SENSITIVE));
    }
}

fn add(redactor: &mut Redactor, inputs: &RunInputs, wanted: fn(&str, &str) -> bool) {
    add_hosts(redactor, inputs.remote.as_ref(), &inputs.credentials);
    let variables = inputs.variables.iter().filter(|it| it.sensitive);
    let variables = variables.flat_map(|it| texts(it).into_iter().map(|text| (&it.name, text)));
    let env = inputs.secret_env.iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    let arguments =
        inputs.providers.iter().flat_map(|it| &it.arguments).filter_map(|(name, argument)| match argument {
            ProviderArgument::Secret(text) => Some((name, text.clone())),
            _ => None,
        });
    for (name, text) in variables.chain(env).chain(arguments) {
        // A key made from a file ends in a newline, which a provider drops.
        let text = text.trim();
        if wanted(name, text) {
            redactor.add(&Value::string(text).marked(Marks::SENSITIVE));
        }
    }
}

/// The strings in an output, or the text of any other variable.
fn texts(variable: &VariableInput) -> Vec<String> {
    if variable.source != VariableSource::Typed {
        return vec![variable.text.clone()];
    }
    let (mut texts, mut pending) = (Vec::new(), Vec::from_iter(decode_typed(&variable.name, &variable.text)));
    while let Some(value) = pending.pop() {
        texts.extend(value.as_str().map(String::from));
        pending.extend(value.members().cloned());
    }
    texts
}

/// Length alone does not tell: a subscription's id is longer than most passwords.
fn is_credential(name: &str, text: &str) -> bool {
    let name = name.to_uppercase();
    let last = name.rsplit(['_', '-']).next().unwrap_or_default();
    let is_setting = SETTINGS.split_whitespace().any(|word| word == last) && !name.contains("SECRET");
    text.len() >= MIN_CREDENTIAL_BYTES && !is_setting
}

#[cfg(test)]
mod tests {
    #[test]
    fn whatever_is_not_named_as_a_setting_is_a_credential() {
        for (name, text, expected) in [
            ("AWS_SECRET_ACCESS_KEY", "0123456789", true),
            ("DATABASE_URL", "postgres://a:b@db", true),
            ("VAULT_SECRET_ID", "0123456789", true),
            ("PAID", "0123456789", true),
            ("GOOGLE_REGION", "northamerica-northeast1", false),
            ("ARM_SUBSCRIPTION_ID", "00000000-0000-0000-0000-000000000000", false),
            ("region", "eu-west-1", false),
            ("ARM_USE_OIDC", "true", false),
        ] {
            assert_eq!(super::is_credential(name, text), expected, "{name}");
        }
    }
}
