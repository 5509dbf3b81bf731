//! Attributes and their values.

use anstyle::AnsiColor;

use super::pair::align;
use super::{Edit, Pair, Writer, key_text};
use crate::value::{Type, Value, json, quote};

/// Shown even when they do not change, since they tell a reader which object this is.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

/// Where a value is being written.
#[derive(Clone, Copy)]
pub struct Place {
    pub depth: usize,
    /// A schema gave its type, so a null attribute is one that nobody set.
    pub typed: bool,
    /// Whether to leave out unchanged members.
    pub brief: bool,
}

impl Place {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

pub struct Entry<'a> {
    pub label: String,
    pub pair: Pair<'a>,
    pub typed: bool,
}

enum Form<'a> {
    /// Nothing to look inside, and what to write.
    Word(String),
    Text(&'a str),
    Json(Value),
    Elements {
        ordered: bool,
    },
    Fields {
        map: bool,
    },
}

pub fn is_secret(value: &Value) -> bool {
    !value.marks().is_empty()
}

impl Writer<'_> {
    /// Writes `name = value` lines, aligned. Returns how many it left out as unchanged.
    pub(super) fn entries(&mut self, entries: &[Entry], place: Place, says_null: bool) -> usize {
        // One very long key should not push every value off the screen.
        let width = entries.iter().map(|entry| entry.label.chars().count()).filter(|&n| n <= 80).max().unwrap_or(0);
        let mut hidden = 0;
        for Entry { label, pair, typed } in entries {
            let edit = pair.edit();
            let identifies = place.depth > 0 && IDENTIFYING.contains(&label.as_str());
            if edit == Edit::Keep && place.brief && !identifies && !pair.forced.here() {
                hidden += 1;
                continue;
            }
            self.sensitivity_warning(*pair, place.depth);
            self.start(place.depth, edit);
            self.put(format_args!("{label:width$} = "));
            let forces = self.value(*pair, Place { typed: *typed, ..place }, pair.forced.here());
            if edit == Edit::Remove && says_null {
                self.put(self.style.faint(" -> null"));
            }
            self.forces(forces);
            self.put('\n');
        }
        hidden
    }

    /// Writes top-level `name = value` lines.
    pub fn named<'v>(&mut self, values: impl Iterator<Item = (&'v str, Pair<'v>)>) {
        let entries: Vec<_> = values.map(|(name, pair)| Entry { label: name.to_owned(), pair, typed: false }).collect();
        self.entries(&entries, Place { depth: 0, typed: false, brief: self.brief }, true);
    }

    fn sensitivity_warning(&mut self, pair: Pair, depth: usize) {
        let (Some(before), Some(after)) = (pair.before, pair.after) else { return };
        if is_secret(before) == is_secret(after) || !after.is_known() {
            return;
        }
        let what = if is_secret(after) { "becomes sensitive" } else { "stops being sensitive" };
        let same = if before.unmarked_deep() == after.unmarked_deep() { " The value is unchanged." } else { "" };
        self.text.extend(std::iter::repeat_n("    ", depth));
        self.line(format_args!("  # {} this {what}.{same}", self.style.tint(AnsiColor::Yellow, "Warning:")));
    }

    /// Writes from the middle of one line to the middle of another. Returns whether the caller must still say that
    /// it forces a replacement; a value of many lines says so on its first.
    fn value(&mut self, pair: Pair, place: Place, forces: bool) -> bool {
        if pair.sides().any(is_secret) {
            self.put("(sensitive value)");
            return forces || pair.forced.anywhere();
        }
        let edit = pair.edit();
        let place = Place { brief: place.brief && edit != Edit::Keep, ..place };
        let before = pair.before.map(|value| self.form(value));
        let after = pair.after.map(|value| self.form(value));
        match (&before, &after) {
            (Some(Form::Text(old)), Some(Form::Text(new))) if old.contains('\n') || new.contains('\n') => {
                self.heredoc(old, new, place, forces);
            }
            (Some(Form::Json(old)), Some(Form::Json(new))) => {
                self.json(Pair::new(Some(old), Some(new)), edit, place, forces);
            }
            (Some(Form::Elements { .. }), Some(Form::Elements { ordered })) => self.list(pair, *ordered, place, forces),
            (Some(Form::Fields { .. }), Some(Form::Fields { map })) => self.object(pair, *map, place, forces),
            (Some(_), Some(_)) if edit == Edit::Change => {
                self.value(Pair::new(pair.before, None), place, false);
                self.put(self.style.tint(AnsiColor::Yellow, " -> "));
                self.value(Pair::new(None, pair.after), place, false);
                return forces || pair.forced.anywhere();
            }
            (_, Some(form)) | (Some(form), None) => match form {
                Form::Word(word) => {
                    self.put(word);
                    return forces || pair.forced.anywhere();
                }
                Form::Text(text) if !text.contains('\n') => {
                    self.put(quote(text));
                    return forces;
                }
                Form::Text(text) => self.heredoc(text, text, place, forces),
                Form::Json(inner) => {
                    self.json(
                        Pair::new(pair.before.and(Some(inner)), pair.after.and(Some(inner))),
                        edit,
                        place,
                        forces,
                    );
                }
                Form::Elements { ordered } => self.list(pair, *ordered, place, forces),
                Form::Fields { map } => self.object(pair, *map, place, forces),
            },
            (None, None) => {}
        }
        false
    }

    fn form<'v>(&self, value: &'v Value) -> Form<'v> {
        if !value.is_known() {
            Form::Word("(known after apply)".into())
        } else if value.elements().is_some() {
            Form::Elements { ordered: !matches!(value.ty(), Type::Set(_)) }
        } else if value.fields().is_some() {
            Form::Fields { map: matches!(value.ty(), Type::Map(_)) }
        } else if is_secret(&self.redactor.mark(value)) {
            Form::Word("(sensitive value)".into())
        } else if let Some(text) = value.as_str() {
            let inner = text.trim_start().starts_with(['{', '[']).then(|| json::decode_implied(text.as_bytes()));
            match inner {
                Some(Ok(inner)) => Form::Json(inner),
                // Escaped, so that no value can rewrite what a terminal shows.
                _ if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') => Form::Word(quote(text)),
                _ => Form::Text(text),
            }
        } else {
            let word = value.as_number().map(ToString::to_string).or(value.as_bool().map(|flag| flag.to_string()));
            Form::Word(word.unwrap_or_else(|| "null".into()))
        }
    }

    fn open(&mut self, opening: &str, forces: bool) {
        self.put(opening);
        self.forces(forces);
        self.put('\n');
    }

    fn close(&mut self, closing: &str, place: Place) {
        self.start(place.depth, Edit::Keep);
        self.put(closing);
    }

    fn heredoc(&mut self, old: &str, new: &str, place: Place, forces: bool) {
        let (old, new) = old.strip_suffix('\n').zip(new.strip_suffix('\n')).unwrap_or((old, new));
        let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
        self.open("<<-EOT", forces);
        for step in align(&old, &new, |_, _| false) {
            let (edit, line) = match step {
                (Some(index), None) => (Edit::Remove, old[index]),
                (None, Some(index)) => (Edit::Add, new[index]),
                (index, _) => (Edit::Keep, old[index.unwrap_or_default()]),
            };
            self.start(place.depth + 1, edit);
            self.line(line);
        }
        self.close("EOT", place);
    }

    fn json(&mut self, inner: Pair, outer: Edit, place: Place, forces: bool) {
        if inner.sides().all(is_empty) && outer != Edit::Change {
            self.put("jsonencode(");
            self.value(inner, place, false);
            self.put(')');
            return self.forces(forces);
        }
        let edit = inner.edit();
        let respelled = outer == Edit::Change && edit == Edit::Keep;
        self.open(if respelled { "jsonencode( # whitespace changes" } else { "jsonencode(" }, forces);
        self.start(place.depth + 1, if edit == Edit::Change { edit } else { Edit::Keep });
        self.value(inner, Place { typed: false, ..place.deeper() }, false);
        self.put('\n');
        self.close(")", place);
    }

    fn list(&mut self, pair: Pair, ordered: bool, place: Place, forces: bool) {
        let forces = forces || (!ordered && pair.forced.anywhere());
        let elements = pair.elements(ordered);
        if elements.is_empty() {
            self.put("[]");
            return self.forces(forces);
        }
        let edits: Vec<Edit> = elements.iter().map(|element| element.edit()).collect();
        let changes = |index: usize| edits.get(index).is_some_and(|&edit| edit != Edit::Keep);
        self.open("[", forces);
        let mut hidden = 0;
        for (index, (element, &edit)) in elements.iter().zip(&edits).enumerate() {
            let gives_context = ordered && (changes(index.wrapping_sub(1)) || changes(index + 1));
            if place.brief && edit == Edit::Keep && !gives_context {
                hidden += 1;
                continue;
            }
            if ordered {
                self.hidden(place.depth + 1, std::mem::take(&mut hidden), "element");
            }
            self.start(place.depth + 1, edit);
            let forces = self.value(*element, place.deeper(), element.forced.here());
            self.open(",", forces);
        }
        self.hidden(place.depth + 1, hidden, "element");
        self.close("]", place);
    }

    fn object(&mut self, pair: Pair, map: bool, place: Place, forces: bool) {
        let entry = |name| {
            let field = pair.field(name).without(|value| place.typed && !map && value.is_null());
            let name = if place.typed && !map { name.to_string() } else { self.redactor.scrub(name) };
            let label = if map { quote(&name) } else { key_text(&name).into_owned() };
            field.sides().next().map(|_| Entry { label, pair: field, typed: place.typed })
        };
        let entries: Vec<Entry> = pair.field_names().into_iter().filter_map(entry).collect();
        if entries.is_empty() {
            self.put("{}");
            return self.forces(forces);
        }
        self.open("{", forces);
        let hidden = self.entries(&entries, place.deeper(), pair.after.is_some());
        self.hidden(place.depth + 1, hidden, if map { "element" } else { "attribute" });
        self.close("}", place);
    }
}

pub fn is_empty(value: &Value) -> bool {
    value.elements().is_some_and(<[Value]>::is_empty) || value.fields().is_some_and(|fields| fields.is_empty())
}
