//! Builds the documentation, and keeps the snapshot of the public API.
//!
//! The snapshot is read from rustdoc's pages, since rustdoc's JSON needs a nightly compiler.

use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::{collections::BTreeSet, path::Path};
use xshell::cmd;

const SNAPSHOT: &str = "crates/impel/public-api.txt";

/// Documents the published crates as docs.rs does: with every public feature, and no CUDA.
pub fn document(workspace: &Workspace) -> Result<()> {
    let packages = workspace.published().map(|package| format!("--package={}", package.name));
    let features = public_features(workspace)?.map(|feature| format!("--features=impel/{feature}"));
    // Apart from other builds, which must not inherit a `cust` that was told to link nothing.
    let target = workspace.target("docs");
    let cargo = cmd!(workspace.sh, "cargo doc --no-deps --target-dir {target} {packages...} {features...}");
    Ok(cargo.env_remove("CUDA_LIBRARY_PATH").env("DOCS_RS", "1").env("RUSTDOCFLAGS", "--deny warnings").run()?)
}

/// Compares the public API with its snapshot, or with `bless` rewrites the snapshot.
pub fn check(workspace: &Workspace, bless: bool) -> Result<()> {
    document(workspace)?;
    let mut lines: BTreeSet<String> = public_features(workspace)?.map(|name| format!("feature {name}")).collect();
    read_module(workspace, &workspace.target("docs/doc/impel"), "impel", &mut lines)?;
    if bless {
        return Ok(workspace.sh.write_file(SNAPSHOT, lines.into_iter().map(|line| line + "\n").collect::<String>())?);
    }
    let recorded: BTreeSet<String> = workspace.sh.read_file(SNAPSHOT)?.lines().map(String::from).collect();
    recorded.difference(&lines).for_each(|line| println!("- {line}"));
    lines.difference(&recorded).for_each(|line| println!("+ {line}"));
    ensure!(lines == recorded, "the public API has changed. If that is meant, run `cargo xtask test api --bless`");
    Ok(())
}

fn public_features(workspace: &Workspace) -> Result<impl Iterator<Item = &String>> {
    let impel = workspace.published().find(|package| package.name == "impel").context("impel is not published")?;
    Ok(impel.features.keys().filter(|name| !name.starts_with("__")))
}

fn read_module(workspace: &Workspace, folder: &Path, module: &str, lines: &mut BTreeSet<String>) -> Result<()> {
    for path in workspace.sh.read_dir(folder)? {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let item = match file.split('.').collect::<Vec<_>>()[..] {
            [child] => {
                read_module(workspace, &path, &format!("{module}::{child}"), lines)?;
                continue;
            }
            ["index", "html"] => module.to_owned(),
            [_kind, name, "html"] => format!("{module}::{name}"),
            _ => continue,
        };
        lines.extend(signatures(&workspace.sh.read_file(&path)?).iter().map(|line| format!("{item}: {line}")));
    }
    Ok(())
}

/// What one page declares, less the impls and methods that come from other crates or vary with the compiler.
fn signatures(page: &str) -> Vec<String> {
    let before = |sections: &[&str]| {
        let starts = sections.iter().filter_map(|section| page.find(&format!("id=\"{section}")));
        &page[..starts.min().unwrap_or(page.len())]
    };
    let ends = [
        "deref-methods-",
        "trait-implementations",
        "foreign-impls",
        "implementors",
        "synthetic-implementations",
        "blanket-implementations",
        "aliased-type",
    ];
    let (members, written, own) = (before(&ends), before(&ends[4..]), before(&ends[5..]));

    let declarations = between(own, "<pre class=\"rust item-decl\">", "</pre>").map(|declaration| {
        // A trait's members come one by one below.
        match declaration.split_once(" {") {
            Some((head, _)) if head.contains("trait ") => head.to_owned(),
            _ => declaration,
        }
    });
    let reexports = between(own, "<code>pub use ", "</code>").map(|path| format!("pub use {path}"));
    let headers = |part| between(part, "class=\"code-header\">", "</h");
    let impls = headers(&written[members.len()..]).filter(|line| line.starts_with("impl") || line.starts_with("type "));
    let auto = headers(&own[written.len()..]).filter(|line| line.contains("Send for") || line.contains("Sync for"));
    declarations.chain(reexports).chain(headers(members)).chain(impls).chain(auto).collect()
}

/// The text of each piece of `html` that lies between `open` and `close`, on one line.
fn between<'a>(html: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = String> + 'a {
    html.split(open).skip(1).filter_map(move |rest| {
        let piece = rest.split_once(close)?.0.replace("<div", " <div").replace("</div>", " ");
        // The label of a fold, such as "Show 13 variants".
        let piece = match (piece.split_once("<summary"), piece.split_once("</summary>")) {
            (Some((before, _)), Some((_, after))) => [before, after].concat(),
            _ => piece,
        };
        let text: String = piece.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect();
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&#39;", "'"), ("&quot;", "\""), ("&amp;", "&")];
        let text = entities.iter().fold(text, |text, (entity, sign)| text.replace(entity, sign));
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(line.replace("( ", "(").replace(", )", ")").trim_end_matches(',').to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gives_what_its_crate_promises() {
        let page = r#"<pre class="rust item-decl"><code>pub struct V&lt;T&gt;;</code></pre>
            <h4 class="code-header">pub fn <a href="x">get</a>(
                &amp;self,
            ) -&gt; T<div class="where">where T: Copy,</div></h4>
            <h2 id="deref-methods-%5BT%5D"><h4 class="code-header">pub fn len()</h4>
            <h2 id="trait-implementations"><h3 class="code-header">impl Debug for V</h3>
            <h4 class="code-header">fn fmt()</h4>
            <h2 id="synthetic-implementations"><h3 class="code-header">impl Freeze for V</h3>
            <h3 class="code-header">impl !Sync for V</h3>
            <h2 id="blanket-implementations"><h3 class="code-header">impl Any for T</h3>"#;
        let promised =
            ["pub struct V<T>;", "pub fn get(&self) -> T where T: Copy", "impl Debug for V", "impl !Sync for V"];
        assert_eq!(signatures(page), promised);
    }
}
