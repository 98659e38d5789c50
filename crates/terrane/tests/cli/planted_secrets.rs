//! Plants random secrets, sends each down a random route, and looks for them in all that is printed for people.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use fastrand::Rng;
use serde_json::json;

use crate::comparing::Pair;
use crate::harness::{Ran, Stack};

const SEEDS: u64 = 4;
const ROUTES: usize = 12;

const HEAD: &str = r#"
terraform {
  required_providers {
    ignition = { source = "community-terraform-providers/ignition", version = "2.1.2" }
  }
}
variable "release" {}
data "terraform_remote_state" "other" {
  backend = "local"
  config  = { path = "other.tfstate" }
}
"#;

const AWKWARD: [&str; 24] = [
    "&", "<", ">", "\"", "'", "\\", "\\n", "%", "%41", " ", ": ", " #", "/", "+", "=", "@", "${", "é", "日", "😀",
    "\t", "\n", "-", "&amp;",
];

/// In each form below, `@` is the expression that comes in and `#` the number of the route.
const SOURCES: [&str; 4] = [
    "var.text#",
    "var.object#.login",
    "data.terraform_remote_state.other.outputs.text#",
    "data.terraform_remote_state.other.outputs.object#.login",
];

const WRAPPINGS: [&str; 10] = [
    "@",
    "\"login ${@} ${var.release}\"",
    "\"#!/bin/sh\\nlogin ${@}\\nsleep ${var.release}\\n\"",
    "yamlencode({ db = { login = @ }, release = var.release })",
    "jsonencode({ db = [@], release = var.release })",
    "yamlencode({ (@) = { release = var.release } })",
    "base64encode(\"run ${@} ${var.release}\")",
    "base64gzip(\"login ${@}\\nsleep ${var.release}\\n\")",
    "urlencode(@)",
    "base64gzip(yamlencode({ file = base64encode(\"a ${@}\\nb ${var.release}\\n\") }))",
];

/// A block that takes the mark off, and the expression for what it gives.
const CARRIERS: [(&str, &str); 6] = [
    ("resource \"terraform_data\" \"c#\" { input = @ }", "terraform_data.c#.output"),
    ("resource \"terraform_data\" \"c#\" { input = { a = [@], b = 1 } }", "terraform_data.c#.output.a[0]"),
    (
        "data \"template_file\" \"c#\" {\n template = \"user=$${FUNCTION}\\nrelease $${release}\\n\"\n vars = { it = @, release = var.release }\n}",
        "data.template_file.c#.rendered",
    ),
    (
        "data \"template_file\" \"c#\" {\n template = \"a: {b: $${release}}\\nuser: $${jsonencode(FUNCTION)}\\n\"\n vars = { it = @, release = var.release }\n}",
        "data.template_file.c#.rendered",
    ),
    (
        "data \"template_cloudinit_config\" \"c#\" {\n part { content = @ }\n part { content = \"echo ${var.release}\" }\n}",
        "data.template_cloudinit_config.c#.rendered",
    ),
    (
        "data \"ignition_file\" \"c#\" {\n path = \"/etc/a\"\n content { content = @ }\n}\ndata \"ignition_config\" \"c#\" { files = [data.ignition_file.c#.rendered] }",
        "data.ignition_config.c#.rendered",
    ),
];
/// No search can undo the last, which puts a 0 before each letter.
const FUNCTIONS: [&str; 6] = [
    "it",
    "urlencode(it)",
    "upper(it)",
    "base64encode(it)",
    "jsonencode(it)",
    r#"replace(it, \"/([a-z])/\", \"0$1\")"#,
];

const SINKS: [&str; 6] = [
    "resource \"null_resource\" \"s#\" { triggers = { data = @ } }",
    "resource \"terraform_data\" \"s#\" { input = [\"first\", @, \"last\"] }",
    "output \"s#\" { value = @ }",
    "resource \"random_pet\" \"s#\" { prefix = @ }",
    "resource \"terraform_data\" \"s#\" {\n triggers_replace = @\n provisioner \"local-exec\" {\n command = \"printenv IT\"\n environment = { IT = @ }\n }\n}",
    "locals { s# = @ }\ncheck \"s#\" {\n assert {\n condition = local.s# == \"\"\n error_message = \"It is ${local.s#}.\"\n }\n}",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn configuration(random: &mut Rng) -> String {
    let mut text = HEAD.to_owned();
    for route in 0..ROUTES {
        let fill = |form: &str, inner: &str| {
            form.replace("#!", "\0").replace('#', &route.to_string()).replace('\0', "#!").replace('@', inner)
        };
        text += &fill("variable \"text#\" { sensitive = true }\nvariable \"object#\" { sensitive = true }\n", "");
        let mut value = fill(pick(random, &SOURCES), "");
        value = fill(pick(random, &WRAPPINGS), &value);
        let (block, result) = CARRIERS[random.usize(..CARRIERS.len())];
        text += &fill(&block.replace("FUNCTION", pick(random, &FUNCTIONS)), &value);
        value = fill(pick(random, &WRAPPINGS), &fill(result, ""));
        text += &format!("\n{}\n", fill(pick(random, &SINKS), &value));
    }
    text
}

/// The stretches of letters in all secrets so far. One of them in any output is a leak.
struct Planted {
    random: Rng,
    cores: Vec<String>,
}

impl Planted {
    fn secret(&mut self) -> String {
        let mut secret = String::new();
        for _ in 0..2 {
            let core: String = (0..self.random.usize(7..12)).map(|_| self.random.lowercase()).collect();
            secret.extend([pick(&mut self.random, &AWKWARD), &core]);
            self.cores.extend([core.chars().flat_map(|letter| ['0', letter]).collect(), core]);
        }
        secret + pick(&mut self.random, &AWKWARD)
    }

    /// Each source gets a new secret or keeps its old one.
    fn plant(&mut self, stack: &Stack, values: &mut serde_json::Value, release: usize) {
        for route in 0..ROUTES {
            for side in ["variables", "outputs"] {
                if values[side][format!("text{route}")].is_null() || self.random.bool() {
                    values[side][format!("text{route}")] = json!(self.secret());
                    values[side][format!("object{route}")] = json!({"login": self.secret()});
                }
            }
        }
        values["variables"]["release"] = json!(release);
        stack.write("terraform.tfvars.json", &values["variables"].to_string());
        let outputs = values["outputs"].as_object().unwrap().iter().map(|(name, value)| {
            let ty = if value.is_string() { json!("string") } else { json!(["object", {"login": "string"}]) };
            (name.clone(), json!({"value": value, "type": ty, "sensitive": true}))
        });
        let outputs: serde_json::Map<_, _> = outputs.collect();
        let state = json!({"version": 4, "serial": 1, "lineage": "other", "outputs": outputs, "resources": []});
        stack.write("other.tfstate", &state.to_string());
    }

    /// Also in whatever base64 and gzip the text has.
    fn find_in(&self, text: &str) -> Option<&String> {
        let lower = text.to_lowercase();
        self.cores.iter().find(|core| lower.contains(*core)).or_else(|| {
            let text = text.replace("\\n", " ").replace("%2B", "+").replace("%2F", "/").replace("%2C", ",");
            let runs = text.split(|it: char| !it.is_ascii_alphanumeric() && !"+/".contains(it));
            runs.filter(|run| run.len() >= 12).find_map(|run| {
                let bytes = STANDARD_NO_PAD.decode(run).ok()?;
                let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..]));
                self.find_in(&unpacked.or_else(|_| String::from_utf8(bytes)).ok()?)
            })
        })
    }

    #[track_caller]
    fn check(&self, stack: &Stack, line: &str, Ran { stdout, stderr, .. }: Ran) {
        for printed in stdout.lines().chain(stderr.lines()) {
            if let Some(core) = self.find_in(printed) {
                let main = stack.read("main.tf");
                panic!("{main}\n{stdout}\n{stderr}\n{line} shows {core} in:\n{printed}");
            }
        }
    }
}

fn live_through(seed: u64) {
    let mut planted = Planted { random: Rng::with_seed(seed), cores: Vec::new() };
    let pair = Pair::new(&configuration(&mut planted.random));
    let (stack, mut values) = (&pair.stack, json!({}));
    let run = |planted: &Planted, lines: &[&str]| lines.iter().for_each(|it| planted.check(stack, it, stack.ok(it)));

    planted.plant(stack, &mut values, 1);
    stack.write("a.tftest.hcl", "run \"a\" {}\nrun \"b\" {\n command = plan\n variables { release = 2 }\n}\n");
    planted.check(stack, "test", stack.run("test -verbose").says("run \"a\""));
    run(&planted, &["plan -out=saved", "show -html saved", "apply -json saved", "show"]);
    let instances = stack.instances();
    let chosen = planted.random.usize(..instances.len());
    run(&planted, &[&format!("state show {}", instances[chosen])]);
    pair.peer_plans("");

    planted.plant(stack, &mut values, 2);
    planted.check(stack, "compare", stack.run(&pair.line("")).exits(2));
    run(&planted, &["plan -json", "plan -diff=text", "plan -destroy", "plan -out=saved"]);
    // Another job has the plan, and neither the variables nor the other state.
    let kept = ["terraform.tfvars.json", "other.tfstate"].map(|name| (name, stack.read(name)));
    kept.iter().for_each(|(name, _)| std::fs::remove_file(stack.path(name)).unwrap());
    run(&planted, &["show saved", "show -html saved", "apply saved", "show"]);
    kept.iter().for_each(|(name, text)| _ = stack.write(name, text));
    run(&planted, &["apply -auto-approve"]);

    stack.write("main.tf", HEAD.split("variable").next().unwrap());
    std::fs::remove_file(stack.path("terraform.tfvars.json")).unwrap();
    run(&planted, &["plan", "destroy -auto-approve"]);
}

/// `PLANTED_SEEDS=100` tries more.
#[test]
fn no_output_shows_a_planted_secret() {
    let seeds = std::env::var("PLANTED_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        live_through(seed);
    }
}
