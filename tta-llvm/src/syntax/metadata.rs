//! Debug information and alias facts. A node is kept as text, and read only if it is asked for.

use adf::Width;
use logos::Logos;
use rustc_hash::FxHashMap;
use tta_asm::Element;

use super::token::{Token, name};

/// No real chain of scopes or of types is this long, so a longer one is a loop.
const LONGEST_CHAIN: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(pub u32);

impl NodeId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        text.strip_prefix('!')?.parse().ok().map(Self)
    }
}

#[derive(Default)]
pub(crate) struct Metadata(FxHashMap<NodeId, Box<str>>);

impl Metadata {
    pub(super) fn define(&mut self, name: &str, line: &str) {
        self.0.extend(NodeId::parse(name).map(|id| (id, line[name.len()..].into())));
    }

    fn tokens(&self, node: NodeId) -> impl Iterator<Item = &str> {
        let text = self.0.get(&node).map_or("", |text| text);
        Token::lexer(text).spanned().map(|(_, span)| &text[span])
    }

    /// `key` ends with its colon.
    fn field(&self, node: NodeId, key: &str) -> Option<&str> {
        self.tokens(node).skip_while(|&token| token != key).nth(1)
    }

    fn link(&self, node: NodeId, key: &str) -> Option<NodeId> {
        NodeId::parse(self.field(node, key)?)
    }

    fn chain(&self, node: NodeId, next: impl Fn(NodeId) -> Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), move |&node| next(node)).take(LONGEST_CHAIN)
    }

    /// The nodes in a list.
    pub fn members(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.tokens(node).filter_map(NodeId::parse)
    }

    pub fn name(&self, variable: NodeId) -> Option<String> {
        self.field(variable, "name:").map(name)
    }

    /// The line of a location, a function or a global, and the scope that tells its file.
    pub fn line(&self, node: NodeId) -> Option<(u32, NodeId)> {
        let node = if self.field(node, "line:").is_some() { node } else { self.link(node, "var:")? };
        let scope =
            if self.tokens(node).take(3).any(|it| it == "!DILocation") { self.link(node, "scope:")? } else { node };
        Some((self.field(node, "line:")?.parse().ok()?, scope))
    }

    pub fn file(&self, scope: NodeId) -> Option<String> {
        let file = self.chain(scope, |scope| self.link(scope, "scope:")).find_map(|scope| self.link(scope, "file:"))?;
        let [folder, file] = ["directory:", "filename:"].map(|key| self.field(file, key).map(name).unwrap_or_default());
        let path = std::path::Path::new(&folder).join(file);
        Some(
            path.components()
                .filter(|part| part.as_os_str() != ".")
                .collect::<std::path::PathBuf>()
                .display()
                .to_string(),
        )
    }

    /// What a global variable is an array of, if that is some kind of number.
    pub fn element(&self, global: NodeId) -> Option<Element> {
        let ty = self.link(self.link(global, "var:")?, "type:")?;
        let is_pointer = |ty| self.field(ty, "tag:") == Some("DW_TAG_pointer_type");
        let base = self.chain(ty, |ty| self.link(ty, "baseType:").filter(|_| !is_pointer(ty))).last()?;
        let width = self
            .field(base, "size:")?
            .parse()
            .ok()
            .filter(|bits| [8, 16, 32, 64].contains(bits))
            .map(Width::clamped)?;
        match self.field(base, "encoding:") {
            Some("DW_ATE_float") => Some(Element::Float(width)),
            Some("DW_ATE_signed" | "DW_ATE_signed_char") => Some(Element::Signed(width)),
            encoding => (encoding.is_some() || is_pointer(base)).then_some(Element::Unsigned(width)),
        }
    }

    /// The type that an access tag goes through, as the family just below `char`, which aliases all.
    pub fn alias_class(&self, tag: NodeId) -> Option<String> {
        let types = self.chain(self.members(tag).nth(1)?, |ty| self.members(ty).next());
        let names: Vec<String> =
            types.filter_map(|ty| self.tokens(ty).find(|token| token.starts_with('"')).map(name)).collect();
        names.get(names.iter().position(|name| name == "omnipotent char")?.checked_sub(1)?).cloned()
    }
}
