//! `show -html`. What the page does in a browser is tested by `tests/cases/end-to-end/page`.

use crate::harness::Stack;

fn planned() -> Stack {
    let stack = Stack::new(
        r#"
        variable "password" {
          default   = "first-secret"
          sensitive = true
        }
        resource "terraform_data" "a" { input = { password = var.password, note = "</script>" } }
        module "m" {
          source = "./m"
          id     = terraform_data.a.output.note
        }
        output "password" {
          value     = var.password
          sensitive = true
        }
        "#,
    );
    stack.write("m/main.tf", "variable \"id\" {}\nresource \"terraform_data\" \"b\" { triggers_replace = var.id }");
    stack.apply();
    stack.ok("plan -var password=second-secret -out=plan");
    stack
}

#[test]
fn the_page_has_the_changes_and_the_graph_and_no_secret() {
    let stack = planned();
    let page = stack.ok("show -html plan").never_says("first-secret").never_says("second-secret").stdout;
    assert!(page.starts_with("<!doctype html>") && page.ends_with("</html>\n"));
    assert!(page.contains("<h1>Plan: 1 to add, 1 to change, 1 to destroy</h1>"));
    assert!(page.contains(r#"data-address="module.m.terraform_data.b""#));
    assert_eq!(page.matches("</script>").count(), 1);
    assert_eq!(stack.ok("show -html -plan=plan").stdout, page);
}

#[test]
fn what_the_page_cannot_show_is_refused() {
    let stack = planned();
    stack.fails("show -html -json plan").says("-html and -json cannot be used together");
    stack.fails("show -html -show-sensitive plan").says("-html and -show-sensitive cannot be used together");
    for other in ["", "-state", "-config", "-module=m", "terraform.tfstate"] {
        assert_eq!(stack.fails(&format!("show -html {other}")).says("-html needs a saved plan").stdout, "");
    }
}

#[test]
fn a_block_that_left_the_configuration_keeps_its_recorded_dependencies() {
    let kept = "resource \"terraform_data\" \"a\" {}\n";
    let stack = Stack::new(&format!("{kept}resource \"terraform_data\" \"b\" {{ input = terraform_data.a.id }}"));
    stack.apply();
    stack.write("main.tf", kept).ok("plan -out=plan");
    let page = stack.ok("show -html plan").stdout;
    let nodes: Vec<_> = page.lines().filter(|line| line.starts_with("<i data-needs")).collect();
    let a = nodes.iter().position(|node| node.contains("\"terraform_data.a\"")).unwrap();
    let expected = format!(r#"<i data-needs="{a}" data-address="terraform_data.b" data-unchanged="0"></i>"#);
    assert_eq!(nodes.last(), Some(&expected.as_str()));
}
