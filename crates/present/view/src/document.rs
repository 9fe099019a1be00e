//! The HTML. It holds all its scripts, styles and data, and no text of the run outside base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use miniz_oxide::deflate::compress_to_vec_zlib;
use serde_json::{Map, json};

use crate::report::types::PageExcerpt;

const TEMPLATE: &str = include_str!("../page/index.html");
/// The files of `page/` by their names there.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// Compresses and encodes data for the page, which reads it with `unpack` in `page/unpack.js`.
pub fn pack(bytes: &[u8]) -> String {
    STANDARD.encode(compress_to_vec_zlib(bytes, 4))
}

/// `report` is packed. Without an `excerpt` of tiles, the page asks its server for them.
pub fn html(report: &str, excerpt: Option<&PageExcerpt>) -> String {
    let of_kind = |extension| SOURCES.iter().filter(move |(name, _)| name.ends_with(extension));
    // An import map lets the scripts stay modules without a bundler.
    let module = |&(name, source): &(&str, &str)| {
        (
            format!("#{name}"),
            format!("data:text/javascript;charset=utf-8;base64,{}", STANDARD.encode(source)).into(),
        )
    };
    let imports: Map<_, _> = of_kind(".js").map(module).collect();
    let styles: String = of_kind(".css").map(|(_, source)| *source).collect();
    let imports = json!({ "imports": imports });
    let head = format!("<style>{styles}</style>\n<script type=\"importmap\">{imports}</script>");
    // The data comes last, so that the browser can say that it is loading meanwhile.
    let data = json!({ "report": report, "excerpt": excerpt });
    let data = format!("<script type=\"application/json\" id=\"data\">{data}</script>");
    TEMPLATE.replacen("<!-- data -->", &data, 1).replacen("<!-- styles and modules -->", &head, 1)
}
