//! Generates bindings to the installed librcl, whose layouts differ between ROS 2 distributions.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(ros_humble)");
    #[cfg(feature = "ros")]
    bind_rcl();
}

#[cfg(feature = "ros")]
fn bind_rcl() {
    use std::env;
    use std::path::PathBuf;

    const HEADER: &str = "
        #include <rcl/expand_topic_name.h>
        #include <rcl/graph.h>
        #include <rcl/rcl.h>
        #include <rcl/remap.h>
        #include <rcl_yaml_param_parser/parser.h>
        #include <rmw/validate_full_topic_name.h>
        #include <rosidl_runtime_c/string_functions.h>
        #include <rosidl_runtime_c/u16string_functions.h>
        #include <rosidl_typesupport_introspection_c/field_types.h>
        #include <rosidl_typesupport_introspection_c/message_introspection.h>";
    // The packages that those headers reach. Each keeps its own in `<prefix>/include/<package>`.
    const PACKAGES: [&str; 13] = [
        "builtin_interfaces",
        "rcl",
        "rcl_interfaces",
        "rcl_logging_interface",
        "rcl_yaml_param_parser",
        "rcutils",
        "rmw",
        "rosidl_dynamic_typesupport",
        "rosidl_runtime_c",
        "rosidl_typesupport_interface",
        "rosidl_typesupport_introspection_c",
        "service_msgs",
        "type_description_interfaces",
    ];

    println!("cargo::rerun-if-env-changed=AMENT_PREFIX_PATH");
    println!("cargo::rerun-if-env-changed=ROS_DISTRO");
    if env::var_os("ROS_DISTRO").is_some_and(|name| name == "humble") {
        println!("cargo::rustc-cfg=ros_humble");
    }
    let prefixes = env::var_os("AMENT_PREFIX_PATH")
        .expect("no ROS 2 is sourced: source one, use tools/with-ros, or build with --no-default-features");
    let mut builder = bindgen::builder();
    for prefix in env::split_paths(&prefixes) {
        println!("cargo::rustc-link-search=native={}", prefix.join("lib").display());
        for package in PACKAGES {
            builder = builder.clang_arg(format!("-I{}", prefix.join("include").join(package).display()));
        }
    }
    for library in ["rcl", "rcl_yaml_param_parser", "rcutils", "rmw", "rosidl_runtime_c"] {
        println!("cargo::rustc-link-lib=dylib={library}");
    }
    builder
        .header_contents("bt_executor.h", HEADER)
        .allowlist_function("(rcl|rcutils|rmw)_.*|rosidl_runtime_c__(U16)?String__assignn")
        .allowlist_type("rosidl_typesupport_introspection_c_.*")
        .allowlist_var("RCL_RET_.*")
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        // Rebuilds when an upgrade changes a header.
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new().rerun_on_header_files(false)))
        .generate()
        .expect("cannot read the headers of rcl: ROS 2 Humble or later and libclang must be installed")
        .write_to_file(PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("rcl.rs"))
        .expect("cannot write the bindings");
}
