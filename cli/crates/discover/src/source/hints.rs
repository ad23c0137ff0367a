//! What the prober asks about the sources of an event.

use std::collections::BTreeSet;

use outbox_probe::SourceHints;
use outbox_schema::{Path, Segment, tree};
use serde_json::Value;

use super::members::Member;
use super::{Definition, MemberRef, Mentions, Sources, TypeDef};

/// Other crates' types that read exactly what their schemas allow.
const PLAIN_TYPES: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize \
    str String Option Box Rc Arc Cow Self Vec VecDeque BTreeMap BTreeSet HashMap HashSet IndexMap \
    IndexSet Map Value RawValue Uuid DateTime Utc NaiveDate OpenEnum OpenUnion";

impl SourceHints for Definition<'_> {
    fn shows_field(&self, path: &Path) -> bool {
        let (_, field) = self.sources.follow(self.event, path);
        tree::steps(&path.to_string()).last().is_some_and(|name| field.is_written_as(name))
    }

    fn default_guesses(&self, path: &Path) -> Option<Vec<Value>> {
        Some(self.default_of(path)?.values)
    }

    fn default_reads_clock(&self, path: &Path) -> bool {
        self.default_of(path).is_some_and(|default| default.reads_clock)
    }

    fn words(&self, path: &Path) -> Vec<String> {
        let types = self.sources.named_types(self.sources.follow(self.event, path));
        let values =
            self.sources.mentions(types.flat_map(|each| &each.member.functions).collect()).values;
        let texts = values.iter().filter_map(Value::as_str);
        texts.filter(|text| !text.contains(' ')).map(str::to_owned).collect()
    }

    fn clues(&self, path: &Path) -> Option<Vec<Value>> {
        if self.is_plain(path) {
            return None;
        }
        let mut trail = self.sources.trail(self.event, path);
        trail.reverse();
        // Other variants can have a field of the same name.
        if let Some((holder, name)) = trail.get(1).zip(tree::steps(&path.to_string()).pop()) {
            let inside = self.sources.reach(*holder, |member| member.is_see_through);
            trail.splice(1..1, inside.into_iter().filter(|(_, it)| it.is_written_as(&name)));
        }
        let mut starts = Vec::new();
        for (depth, (owner, field)) in trail.iter().enumerate() {
            let mut code = field.attributes.clone();
            if depth == 0 || field.is_written_like(trail[0].1) {
                code.extend(field.types.iter().map(|path| format!("{}, ", path.join("::"))));
            }
            code.extend(owner.member.is_custom.then_some(owner.name.as_str()));
            starts.push((owner.module, code));
        }
        let mut clues = self.sources.items.literals(&self.sources.modules, starts);
        // A derived `FromStr` reads these, and no literal shows them.
        let enums = self.sources.named_types(trail[0]).filter(|it| it.member.is_enum);
        clues.extend(
            enums.flat_map(|it| &it.member.members).flat_map(Member::spellings).map(Value::from),
        );
        Some(clues)
    }

    fn has_alias(&self, path: &Path, name: &str) -> bool {
        let field = self.sources.follow(self.event, path);
        let inside = self.sources.reach(field, |_| true);
        inside.iter().any(|(_, member)| member.aliases.iter().any(|alias| alias == name))
    }

    fn flattens_optional_fields(&self, path: &Path, property: &str) -> bool {
        let sources = self.sources;
        let holder = sources.follow(self.event, path);
        let inside = |start| sources.reach(start, |member| member.is_see_through).into_iter();
        inside(holder).any(|cursor @ (_, field)| {
            field.is_flattened
                && field.is_option()
                && sources.needs_no_field(cursor, 0)
                && inside(cursor).any(|(_, member)| member.is_written_as(property))
        })
    }

    fn has_tag(&self, path: &Path, property: &str) -> bool {
        let holder = self.sources.follow(self.event, path);
        let inside = self.sources.reach(holder, |member| member.is_see_through);
        inside.iter().any(|(_, member)| member.tag.as_deref() == Some(property))
    }

    /// Several variants can have a field of one name, so this follows all of them.
    fn is_plain(&self, path: &Path) -> bool {
        let sources = self.sources;
        let mut fields = vec![(self.event, &self.event.member)];
        for segment in path.segments() {
            let Segment::Property(name) = segment else { continue };
            let mut matching = Vec::new();
            for &field in &fields {
                let inside = sources.reach(field, |member| member.is_see_through);
                for cursor @ (owner, member) in inside {
                    let is_field = std::ptr::eq(member, field.1);
                    let is_type = std::ptr::eq(member, &owner.member);
                    if (is_field || is_type || member.is_see_through) && !sources.is_plain(cursor) {
                        return false;
                    }
                    matching.extend((!is_field && member.is_written_as(name)).then_some(cursor));
                }
            }
            // An enum's tag and content, and a map's keys, have no field of their own.
            if !matching.is_empty() {
                matching.sort_by_key(|cursor| std::ptr::from_ref(cursor.1));
                matching.dedup_by_key(|cursor| std::ptr::from_ref(cursor.1));
                fields = matching;
            }
        }
        let mut inside = fields.into_iter().flat_map(|field| sources.reach(field, |_| true));
        inside.all(|cursor| sources.is_plain(cursor))
    }

    fn writes_inner_none(&self, path: &Path) -> bool {
        let (_, field) = self.sources.follow(self.event, path);
        let names = field.types.iter().filter_map(|path| path.last()).filter(|name| *name != "Box");
        matches!(path.segments().last(), Some(Segment::Property(name)) if field.is_written_as(name))
            && field.omits_none()
            && !field.is_custom
            && names.take(2).eq(["Option", "Option"])
    }

    fn has_flattened_map(&self, path: &Path) -> bool {
        let is_map = |name: &String| name.ends_with("Map") || name == "Value";
        self.fields_of_object(path).into_iter().any(|(owner, field)| {
            let named =
                field.own_type().filter(|it| self.sources.resolve(owner.module, it).is_none());
            field.is_flattened && named.and_then(|path| path.last()).is_some_and(is_map)
        })
    }

    fn repeated_name(&self, path: &Path) -> Option<String> {
        let fields = self.fields_of_object(path).into_iter();
        let mut names = fields.filter_map(|(owner, field)| {
            field.wire_name(&owner.member).filter(|_| !field.is_see_through)
        });
        let mut seen = BTreeSet::new();
        names.find(|name| !seen.insert(name.clone()))
    }
}

impl<'a> Definition<'a> {
    /// `None` unless the field at `path` names a function that gives or recognises its default,
    /// or its struct has a default. A field that is left out when it is `None` has none.
    fn default_of(&self, path: &Path) -> Option<Mentions> {
        let cursor @ (owner, field) = self.sources.follow(self.event, path);
        let is_plain = field.functions.is_empty() && !owner.member.has_default;
        if !self.shows_field(path) || is_plain || field.omits_none() {
            return None;
        }
        let of_owner = owner.member.functions.iter().filter(|_| owner.member.has_default);
        let of_types = self.sources.named_types(cursor).flat_map(|each| &each.member.functions);
        Some(
            self.sources.mentions(field.functions.iter().chain(of_owner).chain(of_types).collect()),
        )
    }

    /// The fields that the struct at `path` surely writes, and those of structs flattened into it.
    fn fields_of_object(&self, path: &Path) -> Vec<MemberRef<'a>> {
        let holder = self.sources.follow(self.event, path);
        let mut pending = match path.is_root() {
            true => vec![self.event],
            false => self.sources.named_types(holder).take(1).collect(),
        };
        let (mut entered, mut fields) = (BTreeSet::new(), Vec::new());
        while let Some(owner) = pending.pop() {
            let whole = &owner.member;
            if whole.is_enum || whole.is_custom || !entered.insert(std::ptr::from_ref(owner)) {
                continue;
            }
            for field in whole.members.iter().filter(|field| field.is_surely_written()) {
                let flattened = field.own_type().filter(|_| field.is_see_through);
                pending.extend(flattened.and_then(|it| self.sources.resolve(owner.module, it)));
                fields.push((owner, field));
            }
        }
        fields
    }
}

impl Sources {
    /// Whether a flattened field holds a struct that is read from no properties at all.
    fn needs_no_field(&self, (owner, field): MemberRef, depth: usize) -> bool {
        let held = field.own_type().and_then(|path| self.resolve(owner.module, path));
        let Some(held) = held.filter(|_| !field.is_read_with && depth < 16) else { return false };
        let is_optional = |inner: &Member| {
            inner.has_default && !inner.is_flattened
                || inner.is_option() && !inner.is_read_with
                || inner.is_flattened && self.needs_no_field((held, inner), depth + 1)
        };
        let whole = &held.member;
        !whole.is_enum
            && !whole.is_custom
            && (whole.has_default || whole.members.iter().all(is_optional))
    }

    /// Judges one member, and not what is inside it.
    fn is_plain(&self, (owner, member): MemberRef) -> bool {
        let is_known = |path: &Vec<String>| {
            // A type that a macro defines is unseen, and must not be taken for a namesake.
            let is_it = |found: &TypeDef| {
                found.module == owner.module || !self.items.given_to_macros.contains(&found.name)
            };
            self.resolve(owner.module, path).is_some_and(is_it)
                || PLAIN_TYPES.split(' ').any(|name| path.last().is_some_and(|last| last == name))
        };
        !member.is_custom && member.types.iter().all(is_known)
    }
}

impl Member {
    fn is_option(&self) -> bool {
        self.types.first().and_then(|path| path.last()).is_some_and(|name| name == "Option")
    }

    /// The field's type, seen through `Option` and `Box`. For `HashMap<K, V>` that is the map.
    fn own_type(&self) -> Option<&Vec<String>> {
        let is_wrapper = |name: &String| name == "Option" || name == "Box";
        self.types.iter().find(|path| !path.last().is_some_and(is_wrapper))
    }

    fn is_surely_written(&self) -> bool {
        !self.is_unwritten && !self.is_custom && !self.is_conditional
    }
}
