//! Reading and writing state files.

use super::*;

const EVERY_FIELD: &str = r#"{"version":4,"terraform_version":"1.11.5","serial":7,"lineage":"l",
"outputs":{"o":{"value":{"a":1},"type":["map","number"]},"s":{"value":"x","type":"string","sensitive":true}},
"resources":[
{"mode":"data","type":"a","name":"b","provider":"provider[\"registry.terraform.io/x/a\"]","instances":[
{"schema_version":0,"attributes_flat":{"id":"1"},"sensitive_attributes":[]}]},
{"mode":"managed","type":"a","name":"b","instances":[
{"index_key":"k","status":"tainted","provider":"provider[\"registry.opentofu.org/x/a\"].e[\"k\"]","schema_version":2,
"attributes":{"n":1.10000000000000000000001},"sensitive_attributes":[[{"type":"get_attr","value":"n"},
{"type":"index","value":{"value":0,"type":"number"}},{"type":"index","value":{"value":"z","type":"string"}}]],
"identity_schema_version":1,"identity":{"id":"i"},"private":"bnVsbA==","dependencies":["a.c","data.a.b"],
"create_before_destroy":true,"skip_destroy":true},
{"index_key":"k","deposed":"00000001","provider":"provider[\"registry.opentofu.org/x/a\"].e[\"j\"]","schema_version":2,
"attributes":{},"sensitive_attributes":[]}]},
{"module":"module.m[10]","mode":"managed","type":"a","name":"b","provider":"provider[\"h.example/x/a\"]","instances":[
{"index_key":0,"schema_version":0,"attributes":{},"sensitive_attributes":[]}]},
{"module":"module.m[2]","mode":"managed","type":"a","name":"b","provider":"provider[\"h.example/x/a\"]","instances":[
{"schema_version":0,"attributes":{},"sensitive_attributes":[]}]}],
"check_results":[{"status":"pass"}]}"#;

#[test]
fn every_field_is_written_back_as_it_was_read() {
    let state = State::from_json(EVERY_FIELD.as_bytes()).unwrap();
    assert_eq!(state.objects.len(), 5);
    assert_eq!(String::from_utf8(state.to_json()).unwrap(), EVERY_FIELD.replace('\n', "") + "\n");
    for object in state.objects.values() {
        assert_eq!(serde_json::from_str::<Object>(&serde_json::to_string(object).unwrap()).unwrap(), **object);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let edited = format!("\u{feff}{}", EVERY_FIELD.replace('\n', "\r\n"));
    assert_eq!(State::from_json(edited.as_bytes()), State::from_json(EVERY_FIELD.as_bytes()));
}

#[test]
fn only_an_empty_file_is_no_state() {
    assert_eq!(State::from_json(b""), Ok(State::default()));
    assert_eq!(State::from_json(&State::default().to_json()), Ok(State::default()));
    for length in 1..EVERY_FIELD.len() {
        assert!(State::from_json(&EVERY_FIELD.as_bytes()[..length]).is_err(), "{length}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name_without_quoting_a_value() {
    let edit = |from, to| EVERY_FIELD.replace(from, to);
    for (text, expected) in [
        (r#"{"serial":1,"lineage":"l","encrypted_data":"hunter2"}"#.into(), "encrypted"),
        (r#"{"version":3,"modules":[]}"#.into(), "old format 3"),
        (r#"{"version":5,"resources":"hunter2"}"#.into(), "format 5"),
        ("{}".into(), "not a state file"),
        (" \n".into(), "ends too early"),
        (edit(r#""serial":7"#, r#""serial":"hunter2""#), "line 1"),
        (edit(r#"{"a":1}"#, r#"{"a":"hunter2"}"#), "output \"o\""),
        (edit(r#""deposed":"00000001","#, ""), "a.b[\"k\"] twice"),
        (edit("tainted", "hunter2"), "unknown status"),
        (edit(r#""attributes":{},"#, ""), "no attributes"),
    ] {
        let message = State::from_json(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}
