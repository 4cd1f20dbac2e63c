use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use super::*;
use crate::engine::tree::Status;
use crate::model::value::Type;

/// The built-in nodes, and leaves that use their ports at load as ROS leaves do.
fn registry(constructed: Arc<AtomicUsize>) -> Registry {
    let mut registry = Registry::new();
    registry.action("Typed", |ports| {
        ports.typed_output("out", &Type::Bool);
        |_| Ok(Status::Success)
    });
    registry.action("Named", move |ports| {
        constructed.fetch_add(1, Ordering::Relaxed);
        let (name, ty) = (ports.input_or("topic", "default".to_owned()), ports.literal("type"));
        match ports.known(&name) {
            Some(name) if name == "bad" => ports.error("topic", "it is bad"),
            Some(name) => ports.declare_type("topic", &name, ty.unwrap_or_default()),
            None => {}
        }
        |_| Ok(Status::Success)
    });
    registry
}

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

/// A node of the tree `T{tree}`, which may call the trees before it.
fn random_node(random: &mut Rng, tree: usize) -> String {
    let [key, other] = [(); 2].map(|()| pick(random, "a a b b c _d @a @e a.x b.x a[0]"));
    match random.usize(..if tree == 0 { 20 } else { 44 }) {
        0..3 => format!("<Script code='{key} := {other}'/>"),
        3..5 => format!("<Script code='{key} := 1'/>"),
        5..9 => format!("<Sleep msec='{{{key}}}'/>"),
        9..12 => format!("<Typed out='{{{key}}}'/>"),
        12..15 => format!("<Named topic='{{{key}}}' type='{}'/>", pick(random, "A A A B")),
        15 => format!("<Foreign port='{{{key}}}'/>"),
        16 => format!("<WasEntryUpdated entry='{key}' _skipif='1'/>"),
        17 => format!("<UnsetBlackboard key='{key}'/>"),
        18 => format!("<SubTree ID='Far' _autoremap='{}'/>", pick(random, "true false false")),
        19 => "<AlwaysSuccess/>".into(),
        20..24 => format!("<Around a='{{{key}}}'>{}</Around>", random_node(random, tree)),
        24 if random.usize(..4) == 0 => "<Around a='1'/>".into(),
        _ => {
            let ports =
                pick(random, "a='{a}' a='{a}' a='{b.x}' a='bad' a='good' a='{x:~bad}' b='{@a}' name='n'");
            let (ports, shares) = (ports.replace('~', " "), pick(random, "true false"));
            format!("<SubTree ID='T{}' {ports} _autoremap='{shares}'/>", random.usize(..tree.min(3)))
        }
    }
}

fn random_library(random: &mut Rng) -> String {
    let tree = |index: usize| {
        let nodes: String = (0..random.usize(1..4)).map(|_| random_node(random, index) + "\n").collect();
        let cleanup = if random.usize(..12) == 0 { "T1" } else { "" };
        format!(
            "<BehaviorTree ID='T{index}' _cleanup='{cleanup}'><Sequence>\n{nodes}</Sequence></BehaviorTree>"
        )
    };
    let model =
        "<SubTree ID='T1'><input_port name='b' default=''/><input_port name='c' default='bad'/></SubTree>";
    let around = "<BehaviorTree ID='Around'><Sequence><Typed out='{a}'/><Child/></Sequence></BehaviorTree>";
    let trees: String = (0..10).map(tree).chain([around.into()]).collect();
    format!("<root BTCPP_format='4'>{trees}<TreeNodesModel>{model}</TreeNodesModel></root>")
}

#[test]
fn summaries_of_subtrees_change_no_finding() {
    let constructed = Arc::new(AtomicUsize::new(0));
    let (registry, mut work) = (registry(constructed.clone()), [0, 0]);
    for seed in 0..400 {
        let text = random_library(&mut Rng::with_seed(seed));
        let library = Library::from_text("t.xml", &text);
        let [summarised, expanded] = [(0, 0), (1, usize::MAX)].map(|(which, min_nodes)| {
            let builder = Builder::new(&registry, &library).allow_unknown(seed % 4 != 0);
            let checked = check_with_cache(
                &builder,
                &library,
                &ProjectInputs::default(),
                SubtreeCache::new(min_nodes, 0),
            );
            work[which] += constructed.swap(0, Ordering::Relaxed);
            let runs = library.trees().map(|tree| checked.trees[&tree.identity()].findings.is_empty());
            let findings = checked.findings.iter().filter(|it| !it.is_inferred);
            let findings: Vec<_> = findings.map(|it| format!("{:?} {it}", it.severity)).collect();
            let errors = checked.findings.iter().filter(|it| it.is_error());
            ((findings, runs.collect::<Vec<_>>()), errors.map(position).collect::<HashSet<_>>())
        });
        assert_eq!(summarised.0, expanded.0, "seed {seed}:\n{text}");
        assert!(summarised.1.is_subset(&expanded.1), "a summary may only hide a type; seed {seed}:\n{text}");
    }
    assert_ne!(work[0], work[1], "no summary was used");
}

#[test]
fn a_shared_subtree_is_not_built_for_each_caller() {
    for call in ["", "x='{goal}'", "x='door' y='INDEX'", "_autoremap='true'"] {
        let leaves = "<Named topic='{x}' type='A'/><Sleep msec='{y}'/>".repeat(200);
        let caller = |index: usize| {
            let call = call.replace("INDEX", &index.to_string());
            format!("<BehaviorTree ID='T{index}'><SubTree ID='Shared' {call}/></BehaviorTree>")
        };
        let callers: String = (0..200).map(caller).collect();
        let shared = format!("<BehaviorTree ID='Shared'><Sequence>{leaves}</Sequence></BehaviorTree>");
        let library =
            Library::from_text("t.xml", &format!("<root BTCPP_format='4'>{shared}{callers}</root>"));
        let constructed = Arc::new(AtomicUsize::new(0));
        let findings = check_library(&registry(constructed.clone()), &library, false);
        assert!(!findings.iter().any(Diagnostic::is_error), "{findings:?}");
        let builds = constructed.load(Ordering::Relaxed) / 200;
        // Of these, 25 use up the spare nodes.
        assert!((1..35).contains(&builds), "{builds} builds with {call}");
    }
}

#[test]
fn the_deepest_chain_of_subtrees_fits_a_small_stack() {
    let tree = |id: String, node: String| format!("<BehaviorTree ID='{id}'>{node}</BehaviorTree>");
    let last = tree("T0".into(), format!("<Sequence>{}</Sequence>", "<Sleep msec='{x}'/>".repeat(40)));
    let chain = (1..510).map(|index| tree(format!("T{index}"), format!("<T{} x='{{x}}'/>", index - 1)));
    let roots = (0..3).map(|index| tree(format!("Root{index}"), "<T509 x='1'/>".into()));
    let library = Library::from_text(
        "t.xml",
        &format!("<root BTCPP_format='4'>{last}{}</root>", chain.chain(roots).collect::<String>()),
    );
    let check = move || check_library(&Registry::new(), &library, false);
    let findings = std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
    assert!(findings.is_empty(), "{findings:?}");
}

/// An expression that evaluates all of its parts, and makes no empty list.
fn random_expression(random: &mut Rng, depth: usize) -> String {
    let forms = match depth {
        0 => "a b c a b c 1 2 '3' 'x' true [1] {x:1} pose(1,2,0) pose(1,2,0,'map') a.x b[0] c.position",
        _ => {
            "# # (#+#) (#*#) (#..#) (#==#) (#>#) !# -# [#,#] {x:#} {y:#} (#).x (#)[0] (#)[0*1] len(#) str(#) \
             int(#) append(#,#) concat(#,#) reverse(#) sum(#) keys(#) join(#,#) upper(#) contains(#,#) \
             map([#],d=>d.x) map(#,d=>[d]) max_by(#,d=>d) any(#,d=>d) yaw(#) distance(#,#) inverse(#) \
             compose(#,#) translate(#,1,2)"
        }
    };
    let mut parts = pick(random, forms).split('#');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |all, rest| all + &random_expression(random, depth - 1) + rest)
}

#[test]
fn a_script_that_runs_has_no_error() {
    let (registry, mut runs, mut errors) = (Registry::new(), 0, 0);
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let start = ["a", "b", "c"].map(|key| {
            format!("{key} := {};", pick(random, "1 '2' [1,2] {x:1} [{x:1}] {x:[2]} pose(1,2,0) '1;2'"))
        });
        let statement = |_| {
            let (target, depth) =
                (pick(random, "a:= b:= c:= e:= e:= e:= a.x:= b[0]:= c+="), random.usize(..3));
            format!("{target}{};", random_expression(random, depth))
        };
        let code = start.concat() + &(0..2).map(statement).collect::<String>();
        let text = format!(
            "<root BTCPP_format='4'><BehaviorTree ID='T'><Script code=\"{code}\"/></BehaviorTree></root>"
        );
        let library = Library::from_text("t.xml", &text);
        let error = check_library(&registry, &library, false).into_iter().find(Diagnostic::is_error);
        let mut tree = Builder::new(&registry, &library).build(&library.main_tree().unwrap()).expect(&code);
        if tree.tick().is_ok() {
            assert!(error.is_none(), "{code}\n{error:?}");
            runs += 1;
        }
        errors += usize::from(error.is_some());
    }
    assert!(runs > 100 && errors > 100, "{runs} scripts ran, and {errors} had an error");
}
