//! Refusing a subtree that calls itself or is too large, before it is expanded.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Builder, NamedCleanup};
use crate::model::xml::{Document, ElementId, FindError, TreeIdentity, TreeRef};

/// The most nodes in a tree, with its subtrees expanded.
pub const MAX_NODES: usize = 1_000_000;
/// The most levels in a tree, with its subtrees expanded.
pub const MAX_DEPTH: usize = 512;
/// The most bytes of attributes in a tree, with its subtrees expanded.
const MAX_ATTRIBUTE_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub nodes: usize,
    attribute_bytes: usize,
    /// How many copies it makes of the child that it is given.
    pub child_copies: usize,
}

impl Size {
    fn times(self, count: usize) -> Self {
        // Beyond the limits, the amount does not matter.
        let times = |amount: usize| amount.saturating_mul(count).min(usize::MAX / 2);
        Self { nodes: times(self.nodes), attribute_bytes: times(self.attribute_bytes), child_copies: 0 }
    }

    fn add(&mut self, other: Self) -> Result<(), String> {
        self.nodes += other.nodes;
        self.attribute_bytes += other.attribute_bytes;
        if self.nodes > MAX_NODES {
            return Err(format!("with its subtrees expanded, the tree has more than {MAX_NODES} nodes"));
        }
        if self.attribute_bytes > MAX_ATTRIBUTE_BYTES {
            return Err(format!(
                "with its subtrees expanded, the tree has more than {} MiB of attributes",
                MAX_ATTRIBUTE_BYTES >> 20
            ));
        }
        Ok(())
    }
}

/// The size of each tree that has been measured, with its subtrees expanded.
pub(super) type Sizes = HashMap<TreeIdentity, Size>;

/// Adds up the trees that a build expands, measuring each once.
#[derive(Default)]
pub(super) struct SizeCounter {
    total: Size,
    /// The trees that are being measured.
    chain: Vec<TreeRef>,
}

pub(super) fn too_deep() -> String {
    format!("with its subtrees expanded, the tree is more than {MAX_DEPTH} levels deep")
}

impl SizeCounter {
    /// The nodes that have been counted so far.
    pub fn nodes(&self) -> usize {
        self.total.nodes
    }

    /// Counts the nodes of a root tree itself. Its calls are counted as they are met.
    pub fn count_root(&mut self, tree: &TreeRef) -> Result<(), String> {
        self.chain = vec![tree.clone()];
        self.total
            .add(Size { nodes: tree.document.descendants(tree.definition().root).len(), ..Size::default() })
    }

    /// Counts a call from a root tree, with its child and all that they call in turn.
    pub fn count_call(
        &mut self,
        builder: &Builder,
        known: &mut Sizes,
        tree: &TreeRef,
        (document, call): (&Arc<Document>, ElementId),
    ) -> Result<(), String> {
        let size = self.measure_call(builder, known, tree, (document, call))?;
        if let Some(child) = document.children(call).next().filter(|_| size.child_copies > 0) {
            let copies = self.measure_branch(builder, known, document, child)?.times(size.child_copies);
            // The root's own nodes have been counted once.
            self.total.nodes -= document.descendants(child).len();
            self.total.add(copies)?;
        }
        self.total.add(size)
    }

    /// The size of `tree` with the cleanup that it has in this call.
    fn measure_call(
        &mut self,
        builder: &Builder,
        known: &mut Sizes,
        tree: &TreeRef,
        (document, call): (&Arc<Document>, ElementId),
    ) -> Result<Size, String> {
        let mut size = self.measure(builder, known, tree)?;
        if let Some(Ok(cleanup)) =
            NamedCleanup::of_call(document, call, tree).map(|named| named.find(builder))
        {
            let measured = self.measure(builder, known, &cleanup);
            size.add(measured.map_err(|error| format!("in the `_cleanup` of `{}`: {error}", tree.id()))?)?;
        }
        Ok(size)
    }

    fn measure(&mut self, builder: &Builder, known: &mut Sizes, tree: &TreeRef) -> Result<Size, String> {
        match known.get(&tree.identity()) {
            Some(size) => return Ok(*size),
            None if self.chain.contains(tree) => return Err(self.cycle(tree)),
            None if self.chain.len() >= MAX_DEPTH => return Err(too_deep()),
            None => {}
        }
        self.chain.push(tree.clone());
        let size = self.measure_branch(builder, known, &tree.document, tree.definition().root)?;
        self.chain.pop();
        known.insert(tree.identity(), size);
        Ok(size)
    }

    fn measure_branch(
        &mut self,
        builder: &Builder,
        known: &mut Sizes,
        document: &Arc<Document>,
        root: ElementId,
    ) -> Result<Size, String> {
        // The elements that are still to be measured, the next one last, and how often each is created.
        let (mut size, mut open) = (Size::default(), vec![(root, 1)]);
        while let Some((element, mut copies)) = open.pop() {
            let attributes = document.attributes(element).iter();
            let attribute_bytes = attributes.map(|given| given.name.len() + given.value.len()).sum();
            size.add(Size { nodes: 1, attribute_bytes, child_copies: 0 }.times(copies))?;
            if builder.is_child_tag(document, element) {
                size.child_copies += copies;
            } else if let Some(Ok(callee)) = builder.callee(document, element) {
                let called = self.measure_call(builder, known, &callee, (document, element))?;
                size.add(called.times(copies))?;
                copies *= called.child_copies;
            }
            let first = open.len();
            open.extend(document.children(element).map(|child| (child, copies)));
            open[first..].reverse();
        }
        Ok(size)
    }

    fn cycle(&self, tree: &TreeRef) -> String {
        let around = self.chain.iter().skip_while(|caller| *caller != tree).chain([tree]);
        let names: Vec<_> = around.map(TreeRef::id).collect();
        format!("the tree `{}` calls itself: {}", tree.id(), names.join(" -> "))
    }
}

impl Builder<'_> {
    /// The tree that an element calls, unless it is a registered node.
    pub(crate) fn callee(
        &self,
        document: &Arc<Document>,
        element: ElementId,
    ) -> Option<Result<TreeRef, FindError>> {
        let is_call = self.node_type(document, element).is_none();
        is_call.then(|| self.library.find(&document.element(element).id, Some(document)))
    }
}
