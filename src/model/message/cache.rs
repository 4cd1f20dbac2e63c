//! Compiles the messages of one tree. Most are written many times, and parsing YAML is the slow part.

use anyhow::Result;
use foldhash::HashMap;

use super::compile::TemplateCompiler;
use super::yaml::{YamlNode, read_with_references};
use super::{Template, TemplatePart, defaults};
use crate::model::entries::ResolveNames;
use crate::model::value::Type;

/// How many texts are remembered, and how long each may be.
const MAX_TEXTS: usize = 1024;
const MAX_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct TemplateCache(HashMap<Box<str>, Option<YamlNode>>);

impl TemplateCache {
    /// Like [`Template::compile`], and calls `on_word` with each word that has no quotes, and the type of its field.
    pub fn compile(
        &mut self,
        text: &str,
        ty: &Type,
        names: &mut impl ResolveNames,
        on_word: &mut dyn FnMut(&str, &Type),
    ) -> Result<Template> {
        let root = match self.parse(text)? {
            Some(node) => TemplateCompiler { names: Some(names), on_word }.part(&node, ty, None)?,
            None => TemplatePart::Constant(defaults(ty)?),
        };
        Ok(Template { ty: ty.clone(), root })
    }

    fn parse(&mut self, text: &str) -> Result<Option<YamlNode>> {
        if let Some(known) = self.0.get(text) {
            return Ok(known.clone());
        }
        let node = read_with_references(text)?;
        if self.0.len() < MAX_TEXTS && text.len() <= MAX_BYTES {
            self.0.insert(text.into(), node.clone());
        }
        Ok(node)
    }
}
