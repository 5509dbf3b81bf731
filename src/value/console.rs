//! Values as `console` and `output` print them.

use super::{Kind, Marks, Type, Value, go_quote};

pub fn format_console(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

fn write_value(out: &mut String, value: &Value, indent: usize) {
    let (open, close) = match value.kind() {
        Kind::Unknown(_) => return out.push_str("(known after apply)"),
        _ if value.marks().contains(Marks::SENSITIVE) => return out.push_str("(sensitive value)"),
        _ if value.marks().contains(Marks::EPHEMERAL) => return out.push_str("(ephemeral value)"),
        Kind::Null(ty) => return out.push_str(&typed_null(ty)),
        Kind::Bool(value) => return out.push_str(&value.to_string()),
        Kind::Number(number) => return out.push_str(&number.to_string()),
        Kind::String(text) => return write_string(out, text, indent),
        Kind::List(_) => ("tolist([", "])"),
        Kind::Set(_) => ("toset([", "])"),
        Kind::Tuple(_) => ("[", "]"),
        Kind::Map(_) => ("tomap({", "})"),
        Kind::Object(_) => ("{", "}"),
    };
    out.push_str(open);
    for (step, member) in value.children() {
        new_line(out, indent + 2);
        if let Some(name) = step.name() {
            write_string(out, name, indent + 2);
            out.push_str(" = ");
        }
        write_value(out, member, indent + 2);
        out.extend(step.name().is_none().then_some(','));
    }
    if value.members().next().is_some() {
        new_line(out, indent);
    }
    out.push_str(close);
}

fn typed_null(ty: &Type) -> String {
    match ty {
        Type::Dynamic => "null".to_owned(),
        Type::Bool | Type::Number | Type::String => format!("to{ty}(null)"),
        Type::List(element) => format!("tolist(null) /* of {element} */"),
        Type::Set(element) => format!("toset(null) /* of {element} */"),
        Type::Map(element) => format!("tomap(null) /* of {element} */"),
        Type::Tuple(_) | Type::Object(_) => format!("null /* {ty} */"),
    }
}

fn write_string(out: &mut String, text: &str, indent: usize) {
    if !text.contains('\n') {
        return out.push_str(&go_quote(text));
    }
    let mut delimiter = String::from("EOT");
    while text.split('\n').any(|line| line.trim() == delimiter) {
        delimiter.push('_');
    }
    out.push_str(if indent > 0 { "<<-" } else { "<<" });
    out.push_str(&delimiter);
    for line in text.split('\n').chain([delimiter.as_str()]) {
        new_line(out, indent);
        out.push_str(line);
    }
}

fn new_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}
