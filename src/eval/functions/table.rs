//! Every built-in function: its name, parameters, result and body.
//!
//! Which arguments may be null, unknown or marked is as in OpenTofu, since that decides what a plan knows and hides.

use md5::Md5;
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use super::lists::{build, query};
use super::signature::Shape::{self, Any, Bool, List, Map, Number, Set, Text};
use super::signature::{Function as F, Parameter};
use super::{
    conversion, crypto, encoding, filesystem, format, maps, network, numbers, regex, sets, strings, template, tfvars,
    time, yaml,
};

const TEXTS: Shape = List(&Text);
const LIST: Shape = List(&Any);
const SET: Shape = Set(&Any);

const fn of(name: &'static str, shape: Shape) -> Parameter {
    Parameter::new(name, shape)
}

const fn any(name: &'static str) -> Parameter {
    of(name, Any)
}

const fn text(name: &'static str) -> Parameter {
    of(name, Text)
}

const fn number(name: &'static str) -> Parameter {
    of(name, Number)
}

const STRING: &[Parameter] = &[text("string")];
const NUMBER: &[Parameter] = &[number("number")];
const PATH: &[Parameter] = &[text("path")];
/// The body sees the argument just as it is.
const VALUE: &[Parameter] = &[any("value").or_null().or_unknown().with_marks()];

#[rustfmt::skip]
pub static CORE: &[F] = &[
    // Numbers
    F::new("abs", &[number("number").marks_late()], Number, numbers::abs),
    F::new("ceil", NUMBER, Number, numbers::ceil),
    F::new("floor", NUMBER, Number, numbers::floor),
    F::new("log", &[number("number"), number("base")], Number, numbers::log),
    F::new("max", &[], Number, numbers::max).at_least(1, number("numbers")),
    F::new("min", &[], Number, numbers::min).at_least(1, number("numbers")),
    F::new("parseint", &[any("digits").typed(), number("base")], Number, numbers::parseint)
        .if_unknown(numbers::parseint_type),
    F::new("pow", &[number("number"), number("power")], Number, numbers::pow),
    F::new("range", &[], List(&Number), numbers::range).between(1, 3, number("bounds")),
    F::new("signum", NUMBER, Number, numbers::signum),
    F::new("sum", &[any("list").typed()], Number, numbers::sum),

    // Strings
    F::new("chomp", STRING, Text, strings::chomp),
    F::new("endswith", &[text("string"), text("suffix")], Bool, strings::endswith),
    F::new("format", &[text("format")], Text, format::format).at_least(0, any("values").or_null().or_unknown()),
    F::new("formatlist", &[text("format")], TEXTS, format::formatlist)
        .at_least(0, any("values").or_null().or_unknown()),
    F::new("indent", &[number("spaces"), text("string")], Text, strings::indent),
    F::new("join", &[text("separator")], Text, strings::join).at_least(1, of("lists", TEXTS)),
    F::new("lower", STRING, Text, strings::lower),
    F::new("regex", &[text("pattern"), text("string")], Any, regex::regex).if_unknown(regex::regex_type),
    F::new("regexall", &[text("pattern"), text("string")], LIST, regex::regexall).if_unknown(regex::regexall_type),
    F::new("replace", &[text("string"), text("search"), text("replacement")], Text, regex::replace),
    F::new("split", &[text("separator"), text("string")], TEXTS, strings::split),
    F::new("startswith", &[text("string").or_unknown(), text("prefix")], Bool, strings::startswith),
    F::new("strcontains", &[text("string"), text("part")], Bool, strings::strcontains).nullable(),
    F::new("strrev", STRING, Text, strings::strrev),
    F::new("substr", &[text("string"), number("offset"), number("length")], Text, strings::substr),
    F::new("templatestring", &[text("template").with_marks(), any("variables").typed().with_marks()], Any,
        template::templatestring).nullable(),
    F::new("title", STRING, Text, strings::title),
    F::new("trim", &[text("string"), text("characters")], Text, strings::trim),
    F::new("trimprefix", &[text("string"), text("prefix")], Text, strings::trimprefix),
    F::new("trimspace", STRING, Text, strings::trimspace),
    F::new("trimsuffix", &[text("string"), text("suffix")], Text, strings::trimsuffix),
    F::new("upper", STRING, Text, strings::upper),

    // Questions about lists
    F::new("alltrue", &[of("list", List(&Bool))], Bool, query::alltrue),
    F::new("anytrue", &[of("list", List(&Bool))], Bool, query::anytrue),
    F::new("coalesce", &[], Any, query::coalesce).at_least(1, any("values").or_null().or_unknown()),
    F::new("coalescelist", &[], Any, query::coalescelist).at_least(1, any("lists").or_null().or_unknown()),
    F::new("contains", &[any("list").typed(), any("value").typed()], Bool, query::contains),
    F::new("element", &[any("list").typed().with_marks(), number("index")], Any, query::element)
        .if_unknown(query::element_result_type).nullable(),
    F::new("index", &[any("list").typed(), any("value").typed()], Number, query::index),
    F::new("length", &[any("value").or_unknown().with_marks()], Number, query::length),
    F::new("one", &[any("list").typed()], Any, query::one).if_unknown(query::one_type).nullable(),

    // Lists from lists
    F::new("chunklist", &[of("list", LIST).with_marks(), number("size").with_marks()], Any, build::chunklist)
        .if_unknown(build::chunklist_type),
    F::new("compact", &[of("list", TEXTS)], TEXTS, build::compact),
    F::new("concat", &[], Any, build::concat).at_least(1, any("lists").typed().with_marks())
        .if_unknown(build::concat_type),
    F::new("distinct", &[of("list", LIST)], LIST, build::distinct).if_unknown(build::first_type),
    F::new("flatten", &[any("list").typed().with_marks()], Any, build::flatten),
    F::new("matchkeys", &[of("values", LIST), of("keys", LIST), of("wanted", LIST)], LIST, build::matchkeys)
        .if_unknown(build::matchkeys_type),
    F::new("reverse", &[any("list").typed().with_marks()], Any, build::reverse).if_unknown(build::reverse_type),
    F::new("slice", &[any("list").typed().with_marks(), number("start"), number("end")], Any, build::slice)
        .if_unknown(build::slice_type),
    F::new("sort", &[of("list", TEXTS).or_unknown()], TEXTS, build::sort),

    // Maps and objects
    F::new("keys", &[any("map").typed().or_unknown().with_marks()], Any, maps::keys),
    F::new("lookup", &[any("map").typed().with_marks(), text("key").with_marks()], Any, maps::lookup)
        .between(0, 1, any("default").or_null().or_unknown().with_marks()).if_unknown(maps::lookup_type).nullable(),
    F::new("merge", &[], Any, maps::merge).at_least(0, any("maps").or_null().with_marks()).if_unknown(maps::merge_type),
    F::new("transpose", &[of("map", Map(&TEXTS))], Map(&TEXTS), maps::transpose),
    F::new("values", &[any("map").typed().with_marks()], Any, maps::values).if_unknown(maps::values_type),
    F::new("zipmap", &[of("keys", TEXTS).with_marks(), any("values").typed().with_marks()], Any, maps::zipmap)
        .if_unknown(maps::zipmap_type),

    // Sets
    F::new("setintersection", &[], SET, sets::setintersection).at_least(1, of("sets", SET))
        .if_unknown(sets::common_type),
    F::new("setproduct", &[], Any, sets::setproduct).at_least(2, any("sets").typed().or_unknown().with_marks()),
    F::new("setsubtract", &[of("set", SET), of("removed", SET)], SET, sets::setsubtract).if_unknown(sets::common_type),
    F::new("setunion", &[], SET, sets::setunion).at_least(1, of("sets", SET)).if_unknown(sets::common_type),

    // Encodings
    F::new("base64decode", &[text("string").marks_late()], Text, encoding::base64decode),
    F::new("base64encode", STRING, Text, encoding::base64encode),
    F::new("base64gunzip", &[text("string").marks_late()], Text, encoding::base64gunzip),
    F::new("base64gzip", STRING, Text, encoding::base64gzip),
    F::new("csvdecode", STRING, Any, encoding::csvdecode),
    F::new("jsondecode", STRING, Any, encoding::jsondecode).if_unknown(encoding::jsondecode_type).nullable(),
    F::new("jsonencode", &[any("value").or_null().or_unknown()], Text, encoding::jsonencode),
    F::new("textdecodebase64", &[text("string"), text("encoding")], Text, encoding::textdecodebase64),
    F::new("textencodebase64", &[text("string"), text("encoding")], Text, encoding::textencodebase64),
    F::new("urldecode", STRING, Text, encoding::urldecode),
    F::new("urlencode", STRING, Text, encoding::urlencode),
    F::new("yamldecode", STRING, Any, yaml::yamldecode).nullable(),
    F::new("yamlencode", &[any("value").or_null()], Text, yaml::yamlencode).nullable(),

    // Files
    F::new("abspath", PATH, Text, filesystem::abspath),
    F::new("basename", PATH, Text, filesystem::basename),
    F::new("dirname", PATH, Text, filesystem::dirname),
    F::new("file", &[text("path").marks_late()], Text, filesystem::file),
    F::new("filebase64", &[text("path").marks_late()], Text, filesystem::filebase64),
    F::new("fileexists", &[text("path").marks_late()], Bool, filesystem::fileexists),
    F::new("fileset", &[text("path").marks_late(), text("pattern").marks_late()], Set(&Text), filesystem::fileset),
    F::new("pathexpand", PATH, Text, filesystem::pathexpand),
    F::new("templatefile", &[text("path").marks_late(), any("variables").typed()], Any, template::templatefile)
        .nullable(),

    // Time
    F::new("formatdate", &[text("format"), text("time")], Text, time::formatdate),
    F::new("plantimestamp", &[], Text, time::plantimestamp),
    F::new("timeadd", &[text("time"), text("duration")], Text, time::timeadd).nullable(),
    F::new("timecmp", &[text("first"), text("second")], Number, time::timecmp),
    F::new("timestamp", &[], Text, time::timestamp).impure(),

    // Hashes and keys
    F::new("base64sha256", STRING, Text, crypto::base64::<Sha256>),
    F::new("base64sha512", STRING, Text, crypto::base64::<Sha512>),
    F::new("bcrypt", STRING, Text, crypto::bcrypt).between(0, 1, number("cost")).impure(),
    F::new("filebase64sha256", PATH, Text, crypto::file_base64::<Sha256>),
    F::new("filebase64sha512", PATH, Text, crypto::file_base64::<Sha512>),
    F::new("filemd5", PATH, Text, crypto::file_hex::<Md5>),
    F::new("filesha1", PATH, Text, crypto::file_hex::<Sha1>),
    F::new("filesha256", PATH, Text, crypto::file_hex::<Sha256>),
    F::new("filesha512", PATH, Text, crypto::file_hex::<Sha512>),
    F::new("md5", STRING, Text, crypto::hex::<Md5>),
    F::new("rsadecrypt", &[text("ciphertext"), text("key")], Text, crypto::rsadecrypt),
    F::new("sha1", STRING, Text, crypto::hex::<Sha1>),
    F::new("sha256", STRING, Text, crypto::hex::<Sha256>),
    F::new("sha512", STRING, Text, crypto::hex::<Sha512>),
    F::new("uuid", &[], Text, crypto::uuid).impure(),
    F::new("uuidv5", &[text("namespace"), text("name")], Text, crypto::uuidv5),

    // Networks
    F::new("cidrcontains", &[text("prefix"), text("candidate")], Bool, network::cidrcontains).nullable(),
    F::new("cidrhost", &[text("prefix"), number("host")], Text, network::cidrhost),
    F::new("cidrnetmask", &[text("prefix")], Text, network::cidrnetmask),
    F::new("cidrsubnet", &[text("prefix"), number("newbits"), number("subnet")], Text, network::cidrsubnet),
    F::new("cidrsubnets", &[text("prefix")], TEXTS, network::cidrsubnets).at_least(0, number("newbits")),

    // Types and marks
    F::new("ephemeralasnull", VALUE, Any, conversion::ephemeralasnull).nullable(),
    F::new("issensitive", &[any("value").or_null().with_marks()], Bool, conversion::issensitive),
    F::new("nonsensitive", VALUE, Any, conversion::nonsensitive).nullable(),
    F::new("sensitive", VALUE, Any, conversion::sensitive).nullable(),
    F::new("tobool", VALUE, Bool, conversion::tobool).nullable(),
    F::new("tolist", VALUE, LIST, conversion::tolist).nullable(),
    F::new("tomap", VALUE, Map(&Any), conversion::tomap).nullable(),
    F::new("tonumber", VALUE, Number, conversion::tonumber).nullable(),
    F::new("toset", VALUE, SET, conversion::toset).nullable(),
    F::new("tostring", VALUE, Text, conversion::tostring).nullable(),
    F::new("type", &[any("value").or_null().or_unknown()], Text, conversion::type_name).console_only(),
];

/// Called as `provider::terraform::NAME`.
pub static TERRAFORM_PROVIDER: &[F] = &[
    F::new("decode_tfvars", STRING, Any, tfvars::decode_tfvars),
    F::new("encode_expr", &[any("value")], Text, tfvars::encode_expr),
    F::new("encode_tfvars", &[any("value")], Text, tfvars::encode_tfvars),
];
