//! The generated trees that every contender runs.

/// A tree, as plain data.
#[derive(Clone)]
pub struct Shape {
    /// The tag, with any attributes.
    pub tag: &'static str,
    pub children: Vec<Shape>,
}

impl Shape {
    /// `nodes` nodes of a seeded random shape: `control`s with 2 to 8 children, over `leaf`s.
    pub fn random(control: &'static str, leaf: &'static str, nodes: usize) -> Self {
        Self::grow(&mut fastrand::Rng::with_seed(nodes as u64), control, leaf, nodes)
    }

    /// One `control` over `leaves` `leaf`s.
    pub fn flat(control: &'static str, leaf: &'static str, leaves: usize) -> Self {
        Self { tag: control, children: vec![Self { tag: leaf, children: Vec::new() }; leaves] }
    }

    fn grow(rng: &mut fastrand::Rng, control: &'static str, leaf: &'static str, nodes: usize) -> Self {
        if nodes <= 9 {
            return Self::flat(if nodes == 1 { leaf } else { control }, leaf, nodes - 1);
        }
        let mut sizes = vec![1; rng.usize(2..=8)];
        let mut left = nodes - 1 - sizes.len();
        while left > 0 {
            let share = rng.usize(1..=left.div_ceil(2));
            let child = rng.usize(..sizes.len());
            sizes[child] += share;
            left -= share;
        }
        Self {
            tag: control,
            children: sizes.into_iter().map(|size| Self::grow(rng, control, leaf, size)).collect(),
        }
    }

    pub fn nodes(&self) -> usize {
        1 + self.children.iter().map(Self::nodes).sum::<usize>()
    }

    /// The leaves that count their visits: all but the built-in `Script`.
    pub fn counted_leaves(&self) -> usize {
        match self.children.len() {
            0 => usize::from(!self.tag.starts_with("Script")),
            _ => self.children.iter().map(Self::counted_leaves).sum(),
        }
    }

    pub fn xml(&self) -> String {
        let mut body = String::new();
        self.write(&mut body);
        format!("<root BTCPP_format=\"4\">\n<BehaviorTree ID=\"Main\">\n{body}</BehaviorTree>\n</root>\n")
    }

    fn write(&self, xml: &mut String) {
        if self.children.is_empty() {
            return xml.push_str(&format!("<{}/>\n", self.tag));
        }
        xml.push_str(&format!("<{}>\n", self.tag));
        self.children.iter().for_each(|child| child.write(xml));
        xml.push_str(&format!("</{}>\n", self.tag));
    }
}
