//! `text_to_speech`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::mock::{Mock, Seen};
use super::{assert_fails, call, lack, saved, with_settings};
use crate::support::Sandbox;

/// 16-bit mono at 22,050 Hz, which is also what espeak-ng makes.
fn wav(samples: &[u8]) -> Vec<u8> {
    let size = |extra: usize| u32::try_from(samples.len() + extra).unwrap().to_le_bytes();
    let layout = b"WAVEfmt \x10\0\0\0\x01\0\x01\0\x22\x56\0\0\x44\xAC\0\0\x02\0\x10\0data";
    [&b"RIFF"[..], &size(36), layout, &size(0), samples].concat()
}

fn input(seen: &Seen) -> String {
    seen.json()["input"].as_str().unwrap().to_owned()
}

/// Samples that spell out `text`.
fn spelt(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn served_by(mock: &Mock) -> Sandbox {
    with_settings("text_to_speech", "{ server: { max_characters: 20 } }").with_var("TTS_BASE_URL", &mock.url)
}

fn say(sandbox: &Sandbox, text: &str, path: Option<&str>) -> Value {
    call(sandbox, "text_to_speech", json!({ "text": text, "output_path": path }))
}

/// With `script` as the program `./speak`.
fn scripted(settings: &str, script: &str) -> Sandbox {
    let sandbox = with_settings("text_to_speech", settings);
    sandbox.write("speak", format!("#!/bin/sh\n{script}")).write("sound", wav(b"ab"));
    std::fs::set_permissions(sandbox.dir().join("speak"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox
}

#[test]
fn without_a_back_end_the_list_says_what_to_set_or_install() {
    let bare = Sandbox::new().with_var("PATH", "/nowhere").with_var("OPENAI_API_KEY", "key-of-the-test");
    let reason = lack(&bare, "text_to_speech");
    assert!(
        ["TTS_BASE_URL", "`piper`", "piper.model", "`espeak-ng`"].iter().all(|need| reason.contains(need)),
        "{reason}"
    );
    let typo =
        scripted("{ piper: { program: ./speak, model: gone.onnx }, espeak-ng: { program: ./speak } }", "");
    assert!(lack(&typo, "text_to_speech").contains("gone.onnx"));
}

#[test]
fn long_text_is_split_at_pauses_and_joined_under_one_header() {
    let mock = Mock::new(|seen| (200, wav(&spelt(&input(seen)))));
    let unbroken = "語".repeat(25);
    let sandbox = served_by(&mock);
    let outcome = say(&sandbox, &format!("The first one. A second is longer than that {unbroken}"), None);
    let pieces = Vec::from_iter(mock.seen().iter().map(input));
    assert_eq!(
        pieces,
        ["The first one.", "A second is longer", "than that", &unbroken[..60], &unbroken[60..]]
    );
    assert_eq!(saved(&outcome, "file_path"), wav(&spelt(&pieces.concat())));
    assert_eq!((&*mock.lines()[0], &*mock.seen()[0].authorization), ("POST /audio/speech", ""));
}

#[test]
fn pieces_of_mp3_lose_what_would_state_a_wrong_length() {
    // 32 kbit/s at 24 kHz, so each has 96 bytes.
    let frame = |word: &[u8]| [&b"\xFF\xF3\x44\xC0"[..], &[0; 9], word, &[0; 79]].concat();
    let mock = Mock::new(move |_| {
        (200, [&b"ID3\x04\0\0\0\0\0\x02.."[..], &frame(b"Info"), &frame(b"talk")].concat())
    });
    let sandbox = served_by(&mock);
    let outcome = say(&sandbox, "The first one. The second one.", Some("out/talk.MP3"));
    assert_eq!(saved(&outcome, "file_path"), frame(b"talk").repeat(2));
    assert_eq!(mock.seen()[0].json()["response_format"], "mp3");
}

#[test]
fn a_piece_that_is_empty_broken_or_failed_leaves_no_file() {
    let mut faster = wav(b"ab");
    faster[25] += 1;
    for (answer, words) in [
        ((200, Vec::new()), "no audio"),
        ((200, wav(b"")), "no audio"),
        ((200, b"{}".to_vec()), "whole .wav file"),
        ((200, wav(b"abcd")[..46].to_vec()), "whole .wav file"),
        ((200, faster), "sample format"),
        ((500, Vec::new()), "its own side"),
    ] {
        let mock = Mock::new(
            move |seen| if input(seen).contains("first") { (200, wav(b"ab")) } else { answer.clone() },
        );
        let sandbox = served_by(&mock);
        assert_fails(&say(&sandbox, "The first one. The second one.", Some("a.wav")), words);
        assert!(!sandbox.dir().join("a.wav").exists() && mock.seen().len() == 2, "{words}");
    }
}

#[test]
fn an_output_path_that_cannot_be_used_is_refused_before_any_request() {
    let mock = Mock::new(|_| (200, wav(b"ab")));
    let sandbox = served_by(&mock);
    sandbox.write("old.wav", "kept");
    std::os::unix::fs::symlink("..", sandbox.dir().join("up")).unwrap();
    assert_fails(&say(&sandbox, "Hello", Some("old.wav")), "exists already");
    assert_fails(&say(&sandbox, "The first one. The second one.", Some("a.flac")), "with .wav or .mp3");
    assert_fails(&say(&sandbox, " ", None), "empty");
    for outside in ["../a.wav", "up/a.wav"] {
        assert_eq!(say(&sandbox, "Hello", Some(outside))["status"], "denied");
    }
    assert!(mock.seen().is_empty() && sandbox.read("old.wav") == "kept");
    sandbox
        .run(&["call", "--yes", "text_to_speech", r#"{"text":"Hello","output_path":"../a.wav"}"#])
        .exits(0);
    assert!(sandbox.dir().join("../a.wav").exists());
}

#[test]
fn a_program_gets_the_text_on_stdin_and_not_as_an_argument() {
    for (settings, arguments) in [
        ("{ espeak-ng: { program: ./speak, voice: de } }", "-v de -s 175\n"),
        ("{ piper: { program: ./speak, model: sound } }", "/sound --output_file -\n"),
    ] {
        let sandbox = scripted(settings, "echo \"$@\" >arguments; cat >input; cat sound");
        assert_eq!(saved(&say(&sandbox, "--help\0me", None), "file_path"), wav(b"ab"));
        assert_eq!(sandbox.read("input"), "--help me\n");
        assert!(sandbox.read("arguments").ends_with(arguments));
        assert_fails(&say(&sandbox, "Hello", Some("a.mp3")), "end `output_path` with .wav");
    }
}

#[test]
fn a_program_that_fails_is_quoted() {
    let sandbox = scripted("{ espeak-ng: { program: ./speak } }", "echo no such voice >&2; exit 3");
    assert_fails(&say(&sandbox, "Hello", None), "exited with code 3 (no such voice)");
}

#[test]
#[ignore = "needs espeak-ng"]
fn espeak_makes_sound_that_grows_with_the_text() {
    let seconds = |sentences: usize| {
        let text = "The quick brown fox jumps over the lazy dog. ".repeat(sentences);
        let file = saved(&say(&Sandbox::new(), &text, Some("fox.wav")), "file_path");
        let samples = &file[44..];
        assert!(file == wav(samples), "{:?}", &file[..44]);
        let last_second = samples[samples.len() - 44_100..].as_chunks().0;
        assert!(
            last_second.iter().filter(|sample| i16::from_le_bytes(**sample).unsigned_abs() > 1000).count()
                > 1000
        );
        samples.len() as f64 / 44_100.0
    };
    // A hundred take two runs of the program.
    let (one, hundred) = (seconds(1), seconds(100));
    assert!((2.0..5.0).contains(&one) && (95.0..110.0).contains(&(hundred / one)), "{one} and {hundred}");
}

#[test]
fn a_full_folder_of_speech_is_refused() {
    let mock = Mock::new(|_| super::mock::json_answer(500, json!({})));
    let sandbox = with_settings("text_to_speech", "{ max_stored_mib: 1 }");
    let sandbox = sandbox.with_var("TTS_BASE_URL", &mock.url).with_var("TOOLRACK_HOME", "data");
    for number in 0..300 {
        sandbox.write(format!("data/media/speech-{number}.wav"), wav(&[]));
    }
    assert_fails(&call(&sandbox, "text_to_speech", json!({ "text": "Hello." })), "raise `max_stored_mib`");
}
