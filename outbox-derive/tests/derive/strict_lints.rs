//! Generated code must pass whatever users deny. This file has to compile, under Clippy too.

#![deny(warnings, clippy::pedantic, clippy::nursery, missing_docs, missing_debug_implementations)]
#![deny(unused_results, non_local_definitions, trivial_casts, single_use_lifetimes)]
#![no_implicit_prelude]

mod shadowed_prelude {
    use ::outbox_contracts::OutboxEvent;

    #[derive(Debug, OutboxEvent)]
    #[outbox(aggregate = "order", version = 1, deprecated)]
    #[deprecated = "kept for replay"]
    pub struct Placed {
        #[outbox(key, sequence)]
        pub id: u64,
    }

    // Written by hand, so that only this project's expansion is under test.
    #[allow(deprecated)]
    const _: () = {
        use ::std::prelude::rust_2024::*;

        impl ::serde::Serialize for Placed {
            fn serialize<S: ::serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map([("id", self.id)])
            }
        }

        impl<'de> ::serde::Deserialize<'de> for Placed {
            fn deserialize<D: ::serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let fields = ::std::collections::BTreeMap::<String, u64>::deserialize(input)?;
                Ok(Self { id: fields["id"] })
            }
        }

        impl ::schemars::JsonSchema for Placed {
            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                "Placed".into()
            }

            fn json_schema(generator: &mut ::schemars::SchemaGenerator) -> ::schemars::Schema {
                generator.subschema_for::<::std::collections::BTreeMap<String, u64>>()
            }
        }
    };
}

#[test]
#[allow(deprecated)]
fn an_event_with_hand_written_impls_works() {
    use ::outbox_contracts::OutboxEvent;

    let encoded = shadowed_prelude::Placed { id: 4 }.encode().unwrap();
    ::std::assert_eq!(shadowed_prelude::Placed::decode(encoded.payload()).unwrap().id, 4);
}
