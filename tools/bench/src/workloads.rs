//! The configurations. Each needs no plugin, has the variables `size` and `revision`, and outputs a digest of its work.

pub struct Workload {
    pub name: &'static str,
    /// The path and the text of each file, for a size.
    pub files: fn(usize) -> Vec<(&'static str, String)>,
}

macro_rules! file {
    ($workload:literal, $path:literal) => {
        ($path, include_str!(concat!("../workloads/", $workload, "/", $path)).to_owned())
    };
}

pub const WORKLOADS: &[Workload] = &[
    Workload { name: "nodes", files: |_| vec![file!("nodes", "main.tf")] },
    Workload { name: "volumes", files: |_| vec![file!("volumes", "main.tf")] },
    Workload {
        name: "tenants",
        files: |_| {
            vec![file!("tenants", "main.tf"), file!("tenants", "tenant/main.tf"), file!("tenants", "app/main.tf")]
        },
    },
    Workload { name: "routes", files: |_| vec![file!("routes", "main.tf"), file!("routes", "gateway.tftpl")] },
    Workload { name: "blocks", files: |size| vec![("main.tf", blocks(size))] },
];

/// A block for each instance, in a tree in which each has four children.
fn blocks(size: usize) -> String {
    let block = |number: usize| {
        let parent =
            number.checked_sub(1).map_or("var.revision".into(), |at| format!("terraform_data.b{}.output", at / 4));
        format!("resource \"terraform_data\" \"b{number}\" {{\n  input = md5(\"{number} ${{{parent}}}\")\n}}\n")
    };
    let digest = format!("output \"digest\" {{ value = terraform_data.b{}.output }}\n", size - 1);
    (0..size).map(block).chain([digest]).collect()
}
