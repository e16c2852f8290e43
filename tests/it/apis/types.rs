//! What OpenAPI's own keywords mean for the arguments of a call.

use serde_json::{Value, json};

use super::{Api, Form, JSON, list_of, named, object, posting, string, with};
use crate::support::{assert_has, assert_has_all};

/// Asserts that each of `taken` arrives as the body, and that none of `refused` is sent.
#[track_caller]
fn assert_takes(api: &Api, taken: &[Value], refused: &[Value]) {
    for arguments in taken {
        assert_eq!(api.sent("op", arguments.clone()).json(), *arguments, "{:?}", api.form);
    }
    for arguments in refused {
        assert_has(api.refusal("op", arguments.clone()), "invalid arguments");
    }
}

#[test]
fn null_joins_the_values_of_a_nullable_field_and_is_sent() {
    for form in Form::all() {
        let state = form.pick(
            json!({ "type": "string", "enum": ["open"], "x-nullable": true }),
            json!({ "type": "string", "enum": ["open"], "nullable": true }),
            json!({ "type": ["string", "null"], "enum": ["open", null] }),
        );
        let owner = form.pick(
            with(named("Owner"), json!({ "x-nullable": true })),
            json!({ "allOf": [named("Owner")], "nullable": true }),
            json!({ "oneOf": [named("Owner"), { "type": "null" }] }),
        );
        let paths = form.posting(JSON, object(json!({ "state": state, "owner": owner, "note": string() })));
        let api = Api::of(form, paths, json!({ "Owner": object(json!({ "name": string() })) }));
        assert_has_all(&api.schema("op")["properties"]["state"].to_string(), &["open", "null"]);
        let taken =
            [json!({ "state": null, "owner": null }), json!({ "state": "open", "owner": { "name": "n" } })];
        assert_takes(&api, &taken, &[json!({ "state": "shut" })]);
        // A model writes null for what it leaves out, and only a nullable field can mean it.
        assert_eq!(api.sent("op", json!({ "note": null })).json(), json!({}));
    }
}

#[test]
fn a_boolean_exclusive_bound_is_converted() {
    for form in Form::all() {
        let old = json!({ "type": "number", "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false });
        let new = json!({ "type": "number", "exclusiveMinimum": 0, "maximum": 9 });
        let paths = form.posting(JSON, object(json!({ "n": form.pick(&old, &old, &new) })));
        let api = Api::of(form, paths, json!({}));
        assert_eq!(api.schema("op")["properties"]["n"]["description"], "More than 0.");
        assert_takes(&api, &[json!({ "n": 0.5 }), json!({ "n": 9 })], &[json!({ "n": 0 })]);
    }
}

#[test]
fn a_read_only_field_is_no_argument_even_where_it_is_required() {
    let id = json!({ "type": "string", "readOnly": true });
    let types = json!({
        "Id": id,
        "Stored": object(json!({ "created": id })),
        "Owner": with(object(json!({ "id": named("Id"), "name": string() })), json!({ "required": ["id"] })),
        "Pet": { "allOf": [
            named("Stored"),
            with(object(json!({ "id": id, "owner": named("Owner") })), json!({ "required": ["id", "created"] })),
        ] },
    });
    for form in Form::all() {
        let api = Api::of(form, form.posting(JSON, named("Pet")), types.clone());
        assert_eq!(api.schema("op"), object(json!({ "owner": object(json!({ "name": string() })) })));
        let refused = [json!({ "id": "1" }), json!({ "owner": { "id": "1" } })];
        assert_takes(&api, &[json!({ "owner": { "name": "n" } })], &refused);
    }
}

#[test]
fn the_fields_of_every_part_of_an_all_of_are_kept_one_level_down() {
    let closed = |name: &str| {
        with(object(json!({ name: string() })), json!({ "required": [name], "additionalProperties": false }))
    };
    let types = json!({ "Base": closed("name"), "Pet": { "allOf": [named("Base"), closed("kind")] } });
    for form in Form::all() {
        let api = Api::of(
            form,
            form.posting(JSON, object(json!({ "pets": list_of(named("Pet")) }))),
            types.clone(),
        );
        let shown = with(
            object(json!({ "name": string(), "kind": string() })),
            json!({ "required": ["kind", "name"] }),
        );
        assert_eq!(api.schema("op")["properties"]["pets"]["items"], shown);
        let refused =
            [json!({ "pets": [{ "name": "n" }] }), json!({ "pets": [{ "name": "n", "kind": "k", "x": 1 }] })];
        assert_takes(&api, &[json!({ "pets": [{ "name": "n", "kind": "k" }] })], &refused);
    }
}

fn subtype(field: &str) -> Value {
    let own = with(object(json!({ field: { "type": "integer" } })), json!({ "required": [field] }));
    json!({ "allOf": [named("Pet"), own] })
}

#[test]
fn a_base_with_a_discriminator_takes_the_fields_of_its_subtypes() {
    for form in Form::all() {
        let tag = json!({ "propertyName": "kind" });
        let base =
            json!({ "required": ["kind"], "discriminator": form.pick(json!("kind"), tag.clone(), tag) });
        let types = json!({ "Pet": with(object(json!({ "kind": string() })), base), "Cat": subtype("lives"), "Dog": subtype("bones") });
        let api = Api::of(form, form.posting(JSON, object(json!({ "pet": named("Pet") }))), types);
        assert_has_all(&api.schema("op").to_string(), &["lives", "bones", "Cat", "Dog"]);
        let taken = [
            json!({ "kind": "Cat", "lives": 9 }),
            json!({ "kind": "Dog", "bones": 1 }),
            json!({ "kind": "Pet" }),
        ];
        let refused = [
            json!({ "lives": 9 }),
            json!({ "kind": "Cat", "wings": 2 }),
            json!({ "kind": "Cat", "lives": "many" }),
        ];
        assert_takes(
            &api,
            &taken.map(|pet| json!({ "pet": pet })),
            &refused.map(|pet| json!({ "pet": pet })),
        );
    }
}

#[test]
fn a_mapping_ties_each_tag_to_its_type_in_a_union_and_in_a_base() {
    let tags = json!({ "propertyName": "kind", "mapping": { "cat": named("Cat")["$ref"], "dog": "Dog" } });
    let base = with(object(json!({ "kind": string() })), json!({ "discriminator": tags }));
    let union = with(base.clone(), json!({ "oneOf": [named("Cat"), named("Dog")] }));
    for (form, pet) in Form::of_version_3().flat_map(|form| [(form, &base), (form, &union)]) {
        let types = json!({ "Pet": pet, "Cat": subtype("lives"), "Dog": subtype("bones") });
        let api = Api::of(form, posting(JSON, object(json!({ "pet": named("Pet") }))), types);
        let taken = [json!({ "kind": "cat", "lives": 9 }), json!({ "kind": "dog", "bones": 1 })];
        let refused = [json!({ "kind": "cat", "bones": 1 }), json!({ "kind": "dog" })];
        assert_takes(
            &api,
            &taken.map(|pet| json!({ "pet": pet })),
            &refused.map(|pet| json!({ "pet": pet })),
        );
    }
}

#[test]
fn a_body_that_is_itself_a_base_takes_a_subtype() {
    let base =
        with(object(json!({ "kind": string() })), json!({ "discriminator": { "propertyName": "kind" } }));
    let api = Api::new(posting(JSON, named("Pet")), json!({ "Pet": base, "Cat": subtype("lives") }));
    let cat = json!({ "kind": "Cat", "lives": 9 });
    assert_eq!(api.sent("op", json!({ "body": cat })).json(), cat);
}

#[test]
fn a_common_slip_of_a_document_refuses_no_valid_call() {
    for (schema, value) in [
        (json!({ "type": "string", "enum": [1, 2] }), json!("1")),
        (json!({ "type": "integer", "enum": ["1", "2"] }), json!(2)),
        (json!({ "type": "array", "items": string(), "enum": ["a"] }), json!(["a"])),
        (json!({ "type": "string", "required": true }), json!("a")),
        (json!({ "type": "string", "pattern": "^[\\w-.]+(" }), json!("a")),
        (json!({ "type": "string", "format": "int-or-string" }), json!(80)),
        (
            json!({ "oneOf": [object(json!({ "a": string() })), object(json!({ "b": string() }))] }),
            json!({ "a": "x" }),
        ),
        (json!({ "type": ["string", "null"], "contentMediaType": "text/html" }), Value::Null),
    ] {
        let api = Api::new(posting(JSON, object(json!({ "field": schema }))), json!({}));
        assert_takes(&api, &[json!({ "field": value })], &[]);
    }
}

#[test]
fn a_field_may_have_the_name_of_a_keyword() {
    let fields = json!({ "example": string(), "readOnly": string(), "$ref": string(), "properties": string(), "nullable": string() });
    let api = Api::new(posting(JSON, object(json!({ "inner": object(fields.clone()) }))), json!({}));
    assert_eq!(api.schema("op")["properties"]["inner"]["properties"], fields);
    assert_takes(&api, &[json!({ "inner": { "example": "e", "$ref": "r", "properties": "p" } })], &[]);
}
