//! `provider` blocks, and the entries of `required_providers`.

use super::decode::{Decoder, Shape, constant, optional};
use super::resources::RESERVED;
use super::{Constraints, ProviderBlock, ProviderName, ProviderRef, RequiredProvider};
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Span, Str};
use crate::syntax::{Attribute, Block, Expr, ExprKind};
use crate::value::Type;

const PROVIDER: Shape = Shape {
    attributes: &["alias", "version", "for_each", "count", "depends_on", "source"],
    blocks: &[("lifecycle", &[]), ("locals", &[]), ("_", &[])],
};
const REQUIREMENT_KEYS: [&str; 3] = ["source", "version", "configuration_aliases"];

impl Decoder {
    pub fn provider(&mut self, block: &Block) -> Option<ProviderBlock> {
        let name = block.labels.first()?.clone();
        self.check_provider_name(&name, &block.span);
        let (meta, body) = self.meta_arguments(&block.body, &PROVIDER);
        self.forbid(&meta, &["count", "depends_on", "source", "lifecycle", "locals"], RESERVED);
        let alias = self.text(&meta, "alias");
        if let Some(alias) = &alias {
            self.check_name(alias, &meta.attribute("alias")?.expr.span);
        }
        let for_each = optional(&meta, "for_each");
        if let (Some(expr), None) = (&for_each, meta.attribute("alias")) {
            self.error(&expr.span, "A provider block with for_each needs an alias", "Add alias = \"NAME\".");
        }
        let constraints = meta.attribute("version").map_or_else(Constraints::default, |version| {
            self.warn(&version.name_span, "\"version\" is deprecated here", "Move it to required_providers.");
            self.constraints(&version.expr)
        });
        let name = ProviderName { name, alias: alias.map(Str::from) };
        Some(ProviderBlock { name, body, for_each, constraints, span: block.span.clone() })
    }

    pub fn check_provider_name(&mut self, name: &str, span: &Span) {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
        if !name.split('-').all(is_word) {
            let hint = "Use lower-case letters and digits, with single dashes between them.";
            self.error(span, format!("Invalid provider name {name:?}"), hint);
        }
    }

    pub fn constraints(&mut self, expr: &Expr) -> Constraints {
        let text = self.setting(expr, "version", &Type::String);
        let text = text.as_ref().and_then(|text| text.as_str());
        text.and_then(|text| self.keep_at(&expr.span, text.parse())).unwrap_or_default()
    }

    pub fn required_provider(&mut self, Attribute { name, name_span, expr }: &Attribute) -> RequiredProvider {
        self.check_provider_name(name, name_span);
        let mut required = RequiredProvider {
            source: ProviderSource::implied(name),
            constraints: Constraints::default(),
            aliases: Vec::new(),
        };
        let ExprKind::Object(items) = &expr.kind else {
            required.constraints = self.constraints(expr);
            return required;
        };
        for item in items {
            let Some(key) = self.diagnostics.keep(constant(&item.key)) else { continue };
            match key.as_str().unwrap_or_default() {
                "source" => required.source = self.provider_source(&item.value).unwrap_or(required.source),
                "version" => required.constraints = self.constraints(&item.value),
                "configuration_aliases" => required.aliases = self.aliases(name, &item.value).unwrap_or_default(),
                other => {
                    let error = Diagnostic::error(format!("Unknown key {other:?} in a provider requirement"));
                    let error =
                        error.at(&item.key.span).hint(format!("The keys are: {}.", REQUIREMENT_KEYS.join(", ")));
                    self.report(error.suggest(other, REQUIREMENT_KEYS));
                }
            }
        }
        required
    }

    fn provider_source(&mut self, expr: &Expr) -> Option<ProviderSource> {
        let text = self.setting(expr, "source", &Type::String)?;
        self.keep_at(&expr.span, text.as_str()?.parse())
    }

    fn aliases(&mut self, provider: &Str, expr: &Expr) -> Option<Vec<Str>> {
        let hint = format!("Write a list like [{provider}.first, {provider}.second].");
        let ExprKind::Tuple(elements) = &expr.kind else {
            return self.refuse(&expr.span, "\"configuration_aliases\" must be a plain list", hint);
        };
        let mut aliases = Vec::new();
        for element in elements {
            match self.provider_reference(element)? {
                ProviderRef { name, key: None, .. } if name.name == *provider => aliases.extend(name.alias),
                _ => self.error(&element.span, format!("This is not a configuration of \"{provider}\""), &hint),
            }
        }
        Some(aliases)
    }
}
