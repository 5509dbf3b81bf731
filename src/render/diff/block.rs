//! The body of a resource: its attributes, then its nested blocks.

use super::value::{Entry, Place, is_empty, is_secret};
use super::{Edit, Pair, Writer, key_text};
use crate::provider::{BlockSchema, NestedBlock, Nesting};
use crate::value::{Value, quote};

impl Writer<'_> {
    /// Writes from the line after a resource's `{` to its `}`. With no schema, everything is an attribute.
    pub fn resource_body(&mut self, pair: Pair, schema: Option<&BlockSchema>) {
        self.body(pair.without(Value::is_null), schema, 1);
    }

    fn body(&mut self, pair: Pair, schema: Option<&BlockSchema>, depth: usize) {
        let blocks = schema.map(|schema| &schema.blocks);
        let attribute = |name| {
            let mut field = pair.field(name).without(Value::is_null);
            // Older providers do not tell an empty string from none.
            let blank = |value: &Value| value.as_str() == Some("") && !is_secret(value);
            if !field.forced.anywhere() {
                field.before = field.before.filter(|before| !blank(before));
                field.after = field.after.filter(|after| field.before.is_some() || !blank(after));
            }
            let typed = schema.and_then(|schema| schema.attributes.get(name)).is_some_and(|a| !a.ty.has_dynamic());
            field.sides().next().map(|_| Entry { label: key_text(name).into_owned(), pair: field, typed })
        };
        let names = pair.field_names().into_iter().filter(|name| blocks.is_none_or(|all| !all.contains_key(*name)));
        let entries: Vec<Entry> = names.filter_map(attribute).collect();
        let hidden = self.entries(&entries, Place { depth, typed: true, brief: self.brief }, true);
        self.hidden(depth, hidden, "attribute");

        let mut hidden = 0;
        let mut gap = !entries.is_empty();
        for (name, nested) in blocks.into_iter().flatten() {
            let all = pair.field(name).without(Value::is_null);
            let mut first = true;
            for (label, block) in members(all, nested) {
                if self.brief && block.edit() == Edit::Keep {
                    hidden += 1;
                    continue;
                }
                if std::mem::take(&mut first) && std::mem::replace(&mut gap, true) {
                    self.put('\n');
                }
                let forces = all.forced.here() || (nested.nesting == Nesting::Set && all.forced.anywhere());
                self.nested(&format!("{name}{}", self.redactor.scrub(&label)), block, nested, depth, forces);
            }
        }
        if hidden > 0 && gap {
            self.put('\n');
        }
        self.hidden(depth, hidden, "block");
        self.start(depth - 1, Edit::Keep);
        self.line('}');
    }

    fn nested(&mut self, header: &str, pair: Pair, schema: &NestedBlock, depth: usize, forces: bool) {
        let secret = pair.sides().any(is_secret);
        let unknown = pair.sides().any(|value| !value.is_known());
        let forces = forces || pair.forced.here() || ((secret || unknown) && pair.forced.anywhere());
        self.start(depth, pair.edit());
        self.put(format_args!("{header} {}", if unknown { "(known after apply)" } else { "{" }));
        self.forces(forces);
        self.put('\n');
        if unknown {
            return;
        }
        if !secret {
            return self.body(pair, Some(&schema.block), depth + 1);
        }
        self.start(depth + 1, Edit::Keep);
        self.line(self.style.faint("# This block holds, or held, a sensitive value, so its contents are hidden."));
        self.start(depth, Edit::Keep);
        self.line('}');
    }
}

/// Each block of one type, with its label. Blocks that are secret or unknown as a whole come as one.
fn members<'a>(all: Pair<'a>, schema: &NestedBlock) -> Vec<(String, Pair<'a>)> {
    let unlabelled = |pair| (String::new(), pair);
    let single = matches!(schema.nesting, Nesting::Single | Nesting::Group);
    let all = all.without(|value| !single && is_empty(value));
    if all.sides().next().is_none() {
        Vec::new()
    } else if all.sides().any(is_secret) {
        vec![unlabelled(all)]
    } else if all.after.is_some_and(|after| !after.is_known()) {
        let mut removed = members(Pair { after: None, ..all }, schema);
        removed.push(unlabelled(Pair { before: None, ..all }));
        removed
    } else if single {
        vec![unlabelled(all)]
    } else if schema.nesting == Nesting::Map {
        all.field_names().into_iter().map(|key| (format!(" {}", quote(key)), all.field(key))).collect()
    } else {
        all.elements(schema.nesting == Nesting::List).into_iter().map(unlabelled).collect()
    }
}
