//! `vision_analyze`.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use image::{GenericImageView, ImageFormat};
use serde_json::{Value, json};

use super::mock::Mock;
use super::{assert_fails, call, data_url, picture, png};
use crate::support::{Sandbox, reply};

fn question(source: &str) -> Value {
    json!({ "image_url": source, "question": "Which colour?" })
}

/// The text and the image that the model gets.
#[track_caller]
fn look(sandbox: &Sandbox, source: &str) -> (String, Vec<u8>) {
    let messages = sandbox.pipe(&["exec"], reply(&[("vision_analyze", question(source))]).to_string()).json();
    let url = messages[1]["content"][1]["image_url"]["url"].as_str().unwrap_or_else(|| panic!("{messages}"));
    (
        messages[0]["content"].as_str().unwrap().into(),
        STANDARD.decode(url.split_once(',').unwrap().1).unwrap(),
    )
}

#[track_caller]
fn look_at(bytes: &[u8]) -> (String, Vec<u8>) {
    look(Sandbox::new().write("image", bytes), "image")
}

#[test]
fn a_path_a_url_and_a_data_url_give_the_same_untouched_image() {
    let site = Mock::new(|_| (200, png()));
    let sandbox = Sandbox::configured("version: 1\nnetwork: { allow_hosts: [127.0.0.1] }", "");
    sandbox.write("a.png", png());
    let file_url = format!("file://{}/a.png", sandbox.dir().display());
    for source in ["a.png", &file_url, &site.url, &data_url(&png())] {
        let (text, image) = look(&sandbox, source);
        assert_eq!(image, png(), "{source}");
        assert!(
            ["<untrusted", "PNG of 8x4", "Which colour?"].iter().all(|part| text.contains(part)),
            "{text}"
        );
    }
}

#[test]
fn every_wire_format_carries_the_image() {
    let (sandbox, name, arguments) = (Sandbox::new(), "vision_analyze", question("a.png"));
    sandbox.write("a.png", png());
    let function_call =
        json!({ "type": "function_call", "call_id": "c", "name": name, "arguments": arguments.to_string() });
    for (format, message) in [
        ("openai", reply(&[(name, arguments.clone())])),
        ("openai-responses", json!({ "output": [function_call] })),
        (
            "anthropic",
            json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": "c", "name": name, "input": arguments }] }),
        ),
        (
            "gemini",
            json!({ "role": "model", "parts": [{ "functionCall": { "name": name, "args": arguments } }] }),
        ),
        (
            "mcp",
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } }),
        ),
    ] {
        let answer = sandbox.pipe(&["exec", "--format", format], message.to_string()).exits(0).stdout;
        assert!(
            answer.contains(&STANDARD.encode(png())) && answer.contains("Which colour?"),
            "{format}: {answer}"
        );
    }
}

#[test]
fn other_formats_become_png() {
    for format in [ImageFormat::Bmp, ImageFormat::Gif, ImageFormat::Tiff, ImageFormat::WebP] {
        let image = look_at(&picture(8, 4, format)).1;
        let image = image::load_from_memory_with_format(&image, ImageFormat::Png).unwrap();
        assert_eq!((image.dimensions(), image.get_pixel(0, 0).0), ((8, 4), [255, 0, 0, 255]), "{format:?}");
    }
}

#[test]
fn a_wide_image_is_shrunk_in_proportion_and_says_so() {
    for (height, shrunk) in [(40, 10), (1, 1)] {
        let (text, image) = look_at(&picture(8000, height, ImageFormat::Png));
        assert_eq!(image::load_from_memory(&image).unwrap().dimensions(), (2000, shrunk));
        assert!(text.contains(&format!("made from a PNG of 8000x{height}")), "{text}");
    }
}

#[test]
fn a_heavy_image_is_brought_under_five_megabytes_of_base64() {
    let mut state = 7_u32;
    let noise = image::RgbaImage::from_fn(1000, 1000, |_, _| {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        image::Rgba(state.to_le_bytes())
    });
    let mut heavy = std::io::Cursor::new(Vec::new());
    noise.write_to(&mut heavy, ImageFormat::Png).unwrap();
    let image = look_at(heavy.get_ref()).1;
    assert!(heavy.get_ref().len() > 3_750_000 && image.len() <= 3_750_000);
    assert_eq!(image::guess_format(&image).unwrap(), ImageFormat::Jpeg);
}

#[test]
fn a_photo_taken_sideways_is_turned_upright() {
    let mut photo = picture(32, 16, ImageFormat::Jpeg);
    assert_eq!(look_at(&photo).1, photo);
    let quarter_turn =
        b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    photo.splice(2..2, *quarter_turn);
    let image = image::load_from_memory(&look_at(&photo).1).unwrap();
    assert_eq!(image.dimensions(), (16, 32));
    assert!(image.get_pixel(8, 2)[0] > 200 && image.get_pixel(8, 30)[2] > 200);
}

#[test]
fn what_is_huge_broken_or_no_image_is_refused_by_name() {
    let (jpeg, png) = (picture(64, 64, ImageFormat::Jpeg), png());
    let (mut huge, mut damaged) = (jpeg.clone(), png.clone());
    let frame = huge.windows(2).position(|marker| marker == b"\xFF\xC0").unwrap();
    huge[frame + 5..frame + 9].fill(0xEA);
    damaged[png.len() - 20] ^= 0xFF;
    let sandbox = Sandbox::new();
    for (bytes, words) in [
        (&huge[..], "60138x60138 pixels, and the limit is 64 megapixels"),
        (&jpeg[..jpeg.len() - 20], "JPEG image that is cut off"),
        (&png[..png.len() - 5], "PNG image that is cut off"),
        (&damaged, "damaged PNG"),
        (b"<?xml version='1.0'?><svg/>", "SVG"),
        (b"\0\0\0\x18ftypheic\0\0\0\0", "HEIC"),
        (b"%PDF-1.7", "PDF"),
        (b"\n<!DOCTYPE html><svg/>", "HTML"),
        (b"words", "not a PNG, JPEG"),
        (b"", "empty"),
    ] {
        assert_fails(&call(sandbox.write("a.png", bytes), "vision_analyze", question("a.png")), words);
    }
    std::fs::File::create(sandbox.dir().join("a.png")).unwrap().set_len(51 << 20).unwrap();
    for (source, words) in
        [("a.png", "larger than 50 MiB"), ("a.pgn", "did you mean a.png"), ("data:;base64,*", "base64")]
    {
        assert_fails(&call(&sandbox, "vision_analyze", question(source)), words);
    }
}

#[test]
fn a_private_host_and_a_credential_file_are_not_read() {
    let (site, sandbox) = (Mock::new(|_| (200, png())), Sandbox::new());
    sandbox.write(".netrc", png());
    for source in [&site.url, ".netrc"] {
        assert_eq!(call(&sandbox, "vision_analyze", question(source))["status"], "denied", "{source}");
    }
    assert!(site.seen().is_empty());
}

#[test]
fn a_small_photo_is_sent_with_its_pixels_and_without_its_metadata() {
    let mut jpeg = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 4).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    let jpeg = jpeg.into_inner();
    let exif = b"\xFF\xE1\0\x1DExif\0\0II\x2A\0\x08\0\0\0\0\0\0\0\0\x0052N 13E";
    let photo = [&jpeg[..2], exif, b"\xFF\xFE\0\x09at home", &jpeg[2..], b"a video"].concat();
    assert_eq!(look_at(&photo).1, jpeg);

    let plain = png();
    let (pixels, end) = plain.split_at(plain.len() - 12);
    let text = b"\0\0\0\x0BtEXtGPS\x0052N 13E\0\0\0\0";
    assert_eq!(look_at(&[pixels, text, end].concat()).1, plain);
}
