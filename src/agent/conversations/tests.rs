use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::value::RawValue;
use tempfile::TempDir;

use super::log::Resumed;
use super::*;
use crate::model::Usage;

const FREE: Usage = Usage { input_tokens: 0, output_tokens: 0 };

fn setup(model: &str) -> Setup {
    Setup { format: "openai".into(), model: model.into(), system: "Be brief.".into(), tools: "t1".into() }
}

fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.into()).unwrap()
}

fn entry(role: Role, text: &str) -> Entry {
    Entry { message: Message::new(role, text), wire: vec![raw(&serde_json::Value::from(text).to_string())] }
}

fn wire(resumed: &Resumed) -> Vec<&str> {
    resumed.entries.iter().flat_map(|entry| &entry.wire).map(|raw| raw.get()).collect()
}

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A home with one conversation for each of `prompts`.
    fn with(prompts: &[&str]) -> Self {
        let home = Self::new();
        for prompt in prompts {
            home.talk(None, "agent", &[prompt]);
        }
        home
    }

    fn file(&self) -> PathBuf {
        self.0.path().join(FILE)
    }

    fn of(&self, scope: Option<&str>) -> Conversations {
        Conversations::open(&self.0, scope).unwrap()
    }

    fn begin(&self, scope: Option<&str>, source: &str) -> Log {
        self.of(scope).begin(source, Path::new("/project"), setup("m1")).unwrap()
    }

    /// Stores a conversation in which the user and the model take turns, and gives its id.
    fn talk(&self, scope: Option<&str>, source: &str, texts: &[&str]) -> String {
        let roles = [Role::User, Role::Assistant].into_iter().cycle();
        let entries: Vec<_> = roles.zip(texts).map(|(role, text)| entry(role, text)).collect();
        let mut log = self.begin(scope, source);
        log.append(&entries, FREE, None).unwrap();
        log.id().into()
    }

    fn resume(&self, id: &str) -> Result<(Log, Resumed), StoreError> {
        self.of(None).resume(id)
    }

    fn run(&self, statements: &str) {
        Connection::open(self.file()).unwrap().execute_batch(statements).unwrap();
    }
}

#[test]
fn reading_creates_nothing_and_writing_creates_a_private_file() {
    let home = Home::new();
    let early = home.of(None);
    assert_eq!(early.list(9).unwrap(), []);
    assert!(matches!(early.delete("a"), Err(StoreError::NoSuchConversation { .. })));
    assert_eq!(fs::read_dir(&home.0).unwrap().count(), 0);

    let mut log = home.begin(None, "agent");
    log.append(&[], FREE, Some("{}")).unwrap();
    assert_eq!(early.list(9).unwrap(), []);
    log.append(&[entry(Role::User, "Hello")], FREE, None).unwrap();
    assert_eq!(early.list(9).unwrap()[0].first_prompt, "Hello");
    for file in fs::read_dir(&home.0).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn resuming_gives_back_what_was_written_since_the_last_summary() {
    let home = Home::new();
    let mut log = home.begin(None, "agent");
    let spent = Usage { input_tokens: 7, output_tokens: 2 };
    log.append(&[entry(Role::User, "first"), entry(Role::Summary, "old")], spent, Some("s1")).unwrap();
    log.note_early(0, "stale", None).unwrap();
    let odd = Entry { wire: vec![raw(r#"{ "b":1.50,"a":"\u0041" }"#)], ..entry(Role::Assistant, "a\0b") };
    log.append(&[entry(Role::Summary, "new"), odd], spent, None).unwrap();
    log.note_early(2, "two", Some("s2")).unwrap();
    log.note_early(1, "one", None).unwrap();
    log.append(&[], spent, None).unwrap();
    let id = log.id().to_owned();
    drop(log);

    let (mut log, resumed) = home.resume(&id[..4]).unwrap();
    assert_eq!(wire(&resumed), [r#""new""#, r#"{ "b":1.50,"a":"\u0041" }"#]);
    assert_eq!(resumed.entries[1].message.content, "a\0b");
    assert_eq!(resumed.early, [(1, "one".into()), (2, "two".into())]);
    assert_eq!(resumed.state.as_deref(), Some("s2"));
    assert_eq!((&*resumed.root, resumed.usage.total()), (Path::new("/project"), 27));

    log.change_setup(&setup("m2"), &[raw("1"), raw("2"), raw("3")]).unwrap();
    log.append(&[entry(Role::User, "more")], FREE, None).unwrap();
    drop(log);
    let (_, resumed) = home.resume(&id).unwrap();
    assert_eq!((wire(&resumed), &resumed.setup), (vec!["1", "2", "3", r#""more""#], &setup("m2")));
    assert_eq!(home.of(None).export(&id).unwrap().messages.len(), 5);
}

#[test]
fn the_latest_is_the_agents_own_in_that_root_and_scope() {
    let home = Home::new();
    let first = home.talk(None, "agent", &["a"]);
    home.talk(None, "agent", &["b"]);
    home.resume(&first).unwrap().0.append(&[entry(Role::User, "again")], FREE, None).unwrap();
    home.talk(None, "cron", &["c"]);
    home.talk(Some(""), "agent", &["d"]);
    let latest = |root| home.of(None).latest(Path::new(root));
    assert_eq!(latest("/project").unwrap(), first);
    assert!(matches!(latest("/other"), Err(StoreError::NothingToResume { .. })));
}

#[test]
fn an_id_must_be_of_this_scope_and_of_one_conversation() {
    let home = Home::new();
    let other = home.talk(Some(""), "agent", &["theirs"]);
    home.talk(None, "agent", &["a"]);
    home.talk(None, "agent", &["b"]);
    home.run("UPDATE conversations SET id = 'xy' || key WHERE key > 1");
    for id in [&*other, "", "%", "x_"] {
        assert!(matches!(home.resume(id), Err(StoreError::NoSuchConversation { .. })), "{id}");
    }
    assert!(home.resume("xy").err().unwrap().to_string().contains("`xy2`, `xy3`"));
}

#[test]
fn an_open_conversation_is_neither_resumed_nor_deleted_and_its_lock_leaves_no_file() {
    let home = Home::new();
    let id = home.talk(None, "agent", &["a"]);
    let locks = home.0.path().join("conversations.open");
    fs::write(locks.join("killed"), "").unwrap();
    let open = home.resume(&id).unwrap();
    assert!(matches!(home.resume(&id), Err(StoreError::ConversationInUse { .. })));
    assert!(matches!(home.of(None).delete(&id), Err(StoreError::ConversationInUse { .. })));
    drop(open);
    assert_eq!(home.of(None).delete(&id).unwrap(), id);
    assert_eq!(fs::read_dir(locks).unwrap().count(), 0);
}

#[test]
fn many_writers_create_and_fill_one_file_at_once() {
    let home = Home::new();
    std::thread::scope(|threads| {
        for _ in 0..12 {
            threads.spawn(|| {
                let mut log = home.begin(None, "agent");
                for _ in 0..40 {
                    log.append(&[entry(Role::User, "word")], FREE, None).unwrap();
                }
            });
        }
    });
    let counts: Vec<_> = home.of(None).list(99).unwrap().iter().map(|found| found.message_count).collect();
    assert_eq!(counts, [40; 12]);
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_untouched() {
    let home = Home::new();
    let assert_refused = |reason: &str| {
        let before = fs::read(home.file()).unwrap();
        let error = Conversations::open(&home.0, None).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains(FILE), "{error}");
        assert!(fs::read(home.file()).unwrap() == before);
    };
    home.run("CREATE TABLE recipes (name)");
    assert_refused("not a database that toolrack made");
    fs::write(home.file(), "milk, coffee\n".repeat(99)).unwrap();
    assert_refused("is damaged");
    fs::write(home.file(), "").unwrap();
    home.talk(None, "agent", &["a"]);
    home.run("PRAGMA user_version = 2");
    assert_refused("format 2, from a newer toolrack");
}

#[test]
fn a_write_to_a_full_or_read_only_disk_fails_whole_and_can_be_tried_again() {
    let home = Home::new();
    let mut log = home.begin(None, "agent");
    let entries = [entry(Role::User, "short"), entry(Role::Assistant, &"long ".repeat(50_000))];
    for (broken, mended, reason) in [
        ("max_page_count = 1", "max_page_count = 9999", "disk is full"),
        ("query_only = ON", "query_only = OFF", "readonly"),
    ] {
        let set =
            |log: &Log, pragma| log.database.read(|sql| Ok(sql.execute_batch(&format!("PRAGMA {pragma}"))?));
        set(&log, broken).unwrap();
        let error = log.append(&entries, FREE, None).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains(FILE), "{error}");
        set(&log, mended).unwrap();
        log.append(&entries, FREE, None).unwrap();
    }
    assert_eq!(home.of(None).export(log.id()).unwrap().messages.len(), 4);
}

#[test]
fn a_deleted_conversation_leaves_none_of_its_text_in_any_file() {
    let home = Home::new();
    let mut open = home.begin(None, "agent");
    open.append(&[entry(Role::User, "kept")], FREE, None).unwrap();
    // These are enough messages for the index to take in some, to merge its segments, and to lack the rest.
    let mut log = home.begin(None, "agent");
    for _ in 0..700 {
        log.append(&[entry(Role::User, "the zanzibar plan")], FREE, Some("zanzibar")).unwrap();
    }
    let id = log.id().to_owned();
    drop(log);
    home.of(None).delete(&id).unwrap();
    for file in fs::read_dir(&home.0).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file())
    {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("anzibar"), "{}", file.display());
    }
    assert_eq!(home.of(None).list(9).unwrap().len(), 1);
}

fn search(store: &Conversations, query: &str, order: Order, except: Option<&str>) -> Found {
    let query = &Query::new(query);
    store.search(&Search { query, roles: &[], order, within: None, except, positions: 0..50 }).unwrap()
}

/// The first prompts of the conversations that have all of `query`, best first.
fn prompts(home: &Home, query: &str) -> Vec<String> {
    let Found { hits, reach, .. } = search(&home.of(None), query, Order::Best, None);
    hits.into_iter().filter(|_| reach == Reach::AsAsked).map(|hit| hit.conversation.first_prompt).collect()
}

#[test]
fn a_word_is_found_however_it_is_written() {
    let cases = [
        ("我们明天在北京用Docker部署数据库", &["北京", "北", "docker", "Docker部署", "数据库"][..]),
        ("昨日は東京でガイドを読んだ", &["東京", "ｶﾞｲﾄﾞ", "カ\u{3099}イド"]),
        ("내일 서울에서 만나요", &["서울", "울", "\u{1109}\u{1165}울"]),
        ("ไปกรุงเทพพรุ่งนี้", &["กรุงเทพ"]),
        ("Crème BRÛLÉE in der Straße, Łódź", &["creme brulee", "cre\u{300}me", "STRASSE", "lodz", "brû*"]),
        ("ΟΔΌΣ Ёлка İzmir", &["οδος", "елка", "izmir", "Ｉｚｍｉｒ"]),
        ("port it to C++17 👍🏽", &["c++", "👍", "C++17"]),
        ("see a.b-c and snake_case::path", &["a.b-c", "snake_case", "(path", "\"see"]),
        ("got 404 NOT FOUND", &["404 NOT FOUND", "NOT", "NOT FOUND", "404 NOT"]),
        ("written in C#", &["c#"]),
    ];
    let home = Home::with(&cases.map(|(text, _)| text));
    for (text, queries) in cases {
        for query in queries {
            assert_eq!(prompts(&home, query), [text], "{query}");
        }
    }
    for query in ["南京", "カイド", "서우", "b.a"] {
        assert_eq!(prompts(&home, query), [""; 0], "{query}");
    }
}

#[test]
fn phrases_and_operators_mean_what_they_say() {
    let home = Home::with(&["red fox", "fox is red", "red hen", "blue hen"]);
    for (query, found) in [
        ("red fox", &["red fox", "fox is red"][..]),
        ("\"red fox\"", &["red fox"]),
        ("“is red” OR blue", &["blue hen", "fox is red"]),
        ("red AND hen", &["red hen"]),
        ("is fox OR blue hen", &["blue hen", "fox is red"]),
        ("red (is OR hen)", &["red hen", "fox is red"]),
        ("red NOT fox", &["red hen"]),
        ("hen AND NOT (blue OR fox)", &["red hen"]),
    ] {
        assert_eq!(prompts(&home, query), found, "{query}");
    }
}

#[test]
fn without_a_message_that_has_all_the_words_the_rarest_count_most() {
    let home = Home::with(&["数据库的迁移", "the walrus", "the cat", "the dog"]);
    for (query, first, total) in [("where is the walrus", "the walrus", 3), ("数据库迁移", "数据库的迁移", 1)]
    {
        let found = search(&home.of(None), query, Order::Best, None);
        assert_eq!((found.reach, &*found.hits[0].passage, found.total), (Reach::SomeWords, first, total));
    }
}

#[test]
fn a_common_word_is_capped_and_cron_crowds_nothing_out() {
    let home = Home::new();
    let oldest = home.talk(None, "agent", &["tea"]);
    let asking = home.talk(None, "agent", &["tea"]);
    for _ in 0..205 {
        home.talk(None, "cron", &["tea", "tea"]);
    }
    let store = home.of(None);
    for order in [Order::Best, Order::Newest, Order::Oldest] {
        let found = search(&store, "tea", order, Some(&asking));
        assert_eq!((&found.hits[0].conversation.id, found.total, found.is_capped), (&oldest, 201, true));
    }
    let sources: Vec<_> =
        store.browse(false, Some(&asking), 0..2).unwrap().into_iter().map(|c| c.source).collect();
    assert_eq!(sources, ["agent", "cron"]);
}

#[test]
fn what_is_stored_after_a_deletion_is_found_and_the_deleted_is_not() {
    let home = Home::new();
    let id = home.talk(None, "agent", &["pears", "plums"]);
    assert_eq!(prompts(&home, "plums"), ["pears"]);
    home.of(None).delete(&id).unwrap();
    home.talk(None, "agent", &["figs"]);
    assert_eq!(prompts(&home, "figs OR plums"), ["figs"]);
    home.run("INSERT INTO words (words) VALUES ('integrity-check')");
}

#[test]
fn any_query_is_valid_and_any_stored_word_is_found() {
    let home = Home::new();
    let log = std::cell::RefCell::new(home.begin(None, "agent"));
    let store = home.of(None);
    let syntax = r#"(AND |OR |NOT |NEAR|[ ()"*^:+#{}\x00-]|[a-c]|[中한ｶﾞé\u{301}😀]|(?s:.)){0,60}"#;
    proptest::proptest!(crate::seeded(), |(noise in syntax, word in r"[\p{Lu}\p{Ll}\p{Han}\p{Hangul}0-9]{0,5}[a-z]")| {
        let text = format!("{noise} {word} {noise}");
        log.borrow_mut().append(&[entry(Role::User, &text)], FREE, None).unwrap();
        search(&store, &noise, Order::Best, None);
        search(&store, &noise.repeat(40), Order::Oldest, None);
        let query = &Query::new(&word);
        let id = log.borrow().id().to_owned();
        let latest = Search { query, roles: &[], order: Order::Newest, within: Some(&id), except: None, positions: 0..1 };
        let Found { hits, reach, .. } = store.search(&latest).unwrap();
        proptest::prop_assert_eq!((reach, hits[0].number), (Reach::AsAsked, hits[0].conversation.message_count));
    });
}
