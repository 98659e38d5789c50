//! What is carried over from the prior object.

use terrane_schema::{Attribute, Block, Nesting, planned_data, proposed};

use crate::{object, with_blocks, with_nested_type};

#[track_caller]
fn check(block: &Block, prior: &str, config: &str, expected: &str) {
    assert_eq!(proposed(block, &object(block, prior), &object(block, config)), object(block, expected));
}

#[test]
fn only_computed_attributes_that_are_not_set_keep_their_prior_value() {
    let block = with_blocks(Nesting::Single);
    check(&block, "{'id':'1','key':'k','mode':'m'}", "{}", "{'id':'1','mode':'m'}");
    check(&block, "{'id':'1','mode':'m'}", "{'mode':'?'}", "{'id':'1','mode':'?'}");
    check(&block, "null", "{'key':'k'}", "{'key':'k'}");
    check(&block, "{'b':{'id':'1'}}", "{'b':{}}", "{'b':{'id':'1'}}");
    check(&block, "{'b':{'id':'1'}}", "{}", "{}");
}

#[test]
fn lists_pair_by_index_and_maps_by_key() {
    for block in [with_blocks(Nesting::List), with_nested_type(Nesting::List, Attribute::optional)] {
        check(
            &block,
            "{'b':[{'id':'1','key':'a'}]}",
            "{'b':[{'key':'z'},{'key':'a'}]}",
            "{'b':[{'id':'1','key':'z'},{'key':'a'}]}",
        );
        check(&block, "{'b':[{'id':'1'}]}", "{'b':'?'}", "{'b':'?'}");
    }
    check(
        &with_blocks(Nesting::Map),
        "{'b':{'y':{'id':'1'}}}",
        "{'b':{'x':{},'y':{}}}",
        "{'b':{'x':{},'y':{'id':'1'}}}",
    );
}

#[test]
fn sets_pair_elements_that_differ_only_in_what_is_left_to_compute() {
    for block in [with_blocks(Nesting::Set), with_nested_type(Nesting::Set, Attribute::optional)] {
        let prior = "{'b':[{'id':'1','key':'a','mode':'x'},{'id':'2','key':'b','mode':'x'}]}";
        check(&block, prior, "{'b':[{'key':'b'},{'key':'c'}]}", "{'b':[{'id':'2','key':'b','mode':'x'},{'key':'c'}]}");
        check(&block, prior, "{'b':[{'key':'a','mode':'y'}]}", "{'b':[{'key':'a','mode':'y'}]}");
        check(&block, prior, "{'b':[{'key':'?'}]}", "{'b':[{'key':'?'}]}");
        // A prior element serves once.
        check(
            &block,
            prior,
            "{'b':[{'key':'a','mode':'x'},{'key':'a'}]}",
            "{'b':[{'id':'1','key':'a','mode':'x'},{'key':'a'}]}",
        );
    }
}

#[test]
fn a_nested_attribute_that_was_configured_is_not_carried_over() {
    let block = with_nested_type(Nesting::Single, Attribute::optional_computed);
    check(&block, "{'b':{'id':'1','mode':'m'}}", "{}", "{'b':{'id':'1','mode':'m'}}");
    check(&block, "{'b':{'id':'1','key':'k'}}", "{}", "{}");
    check(&with_nested_type(Nesting::Single, Attribute::computed), "{'b':{'key':'k'}}", "{}", "{'b':{'key':'k'}}");
}

#[test]
fn a_data_source_that_waits_has_unknown_results() {
    for (nesting, blocks) in [(Nesting::List, "[{'id':'?','mode':'?'}]"), (Nesting::Set, "[{}]")] {
        let block = with_blocks(nesting);
        let planned = planned_data(&block, &object(&block, "{'mode':'m','b':[{}]}"));
        assert_eq!(planned, object(&block, &format!("{{'id':'?','mode':'m','b':{blocks}}}")));
    }
}
