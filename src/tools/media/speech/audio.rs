//! Checks pieces of audio, and joins them into one file without decoding them.

use crate::sys::image::array;

/// A program that streams cannot know its length, and claims this much or more.
const UNKNOWN_LENGTH: usize = 1 << 30;

const MAX_MIB: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Wav,
    Mp3,
    Opus,
    Flac,
}

impl Format {
    /// The format's extension, which is also what a server calls it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Wav => "wav",
            Self::Mp3 => "mp3",
            Self::Opus => "opus",
            Self::Flac => "flac",
        }
    }

    pub(super) fn can_be_joined(self) -> bool {
        matches!(self, Self::Wav | Self::Mp3)
    }
}

/// What is wrong with audio. It displays as words that follow the name of its maker.
#[derive(Debug, thiserror::Error)]
pub(super) enum AudioError {
    #[error("gave no audio")]
    Empty,
    #[error("gave something other than a whole .{0} file")]
    Malformed(&'static str),
    #[error("changed its sample format part way")]
    Mixed,
    #[error("gave more than {MAX_MIB} MiB")]
    TooLong,
}

pub(super) struct Recording {
    format: Format,
    /// The `fmt ` chunk of a WAV, which all pieces must share.
    layout: Vec<u8>,
    sound: Vec<u8>,
}

impl Recording {
    pub(super) fn new(format: Format) -> Self {
        Self { format, layout: Vec::new(), sound: Vec::new() }
    }

    pub(super) fn add(&mut self, file: &[u8]) -> Result<(), AudioError> {
        let bare = |sound| (&[][..], sound);
        let parts = match self.format {
            _ if file.is_empty() => return Err(AudioError::Empty),
            Format::Wav => wav_parts(file),
            Format::Mp3 => mp3_frames(file).map(bare),
            Format::Opus => file.starts_with(b"OggS").then_some(file).map(bare),
            Format::Flac => file.starts_with(b"fLaC").then_some(file).map(bare),
        };
        let (layout, sound) = parts.ok_or(AudioError::Malformed(self.format.name()))?;
        if sound.is_empty() {
            return Err(AudioError::Empty);
        } else if !self.sound.is_empty() && layout != self.layout {
            return Err(AudioError::Mixed);
        } else if self.sound.len() + layout.len() + sound.len() > MAX_MIB << 20 {
            return Err(AudioError::TooLong);
        }
        self.layout = layout.to_vec();
        self.sound.extend(sound);
        Ok(())
    }

    /// Returns the length, which is known only for a WAV.
    pub(super) fn seconds(&self) -> Option<f64> {
        let bytes_a_second = array(&self.layout, 8).map(u32::from_le_bytes).filter(|rate| *rate > 0)?;
        Some(self.sound.len() as f64 / f64::from(bytes_a_second))
    }

    pub(super) fn finish(self) -> Result<Vec<u8>, AudioError> {
        let Self { format, layout, mut sound } = self;
        if sound.is_empty() {
            return Err(AudioError::Empty);
        }
        if format == Format::Wav {
            // `add` has kept every length far below 4 GiB. A chunk is padded to an even length.
            let size = |length: usize| (length as u32).to_le_bytes();
            let padding = sound.len() % 2;
            let chunks =
                [&b"WAVEfmt "[..], &size(layout.len()), &layout, b"data", &size(sound.len())].concat();
            let header = [&b"RIFF"[..], &size(chunks.len() + sound.len() + padding), &chunks].concat();
            sound.resize(sound.len() + padding, 0);
            sound.splice(..0, header);
        }
        Ok(sound)
    }
}

/// The contents of the `fmt ` chunk, and the samples.
fn wav_parts(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut rest = file.strip_prefix(b"RIFF")?.get(4..)?.strip_prefix(b"WAVE")?;
    let mut layout = None;
    loop {
        let length = u32::from_le_bytes(array(rest, 4)?) as usize;
        let body = &rest[8..];
        match &array(rest, 0)? {
            b"fmt " => layout = body.get(..length.next_multiple_of(2)),
            b"data" => {
                let samples =
                    if length == 0 || length >= UNKNOWN_LENGTH { body } else { body.get(..length)? };
                // Part of a sample would turn all later pieces into noise.
                let step = usize::from(u16::from_le_bytes(array(layout?, 12)?));
                return Some((layout?, &samples[..samples.len() - samples.len().checked_rem(step)?]));
            }
            _ => {}
        }
        rest = body.get(length.next_multiple_of(2)..)?;
    }
}

/// Returns the frames of an MP3 without its leading tag. A first frame that only states the length is dropped
/// too, since a player would stop after that length.
fn mp3_frames(file: &[u8]) -> Option<&[u8]> {
    const KILOBITS: [[usize; 15]; 2] = [
        [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
        [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
    ];
    let tag = match file.starts_with(b"ID3") {
        true => 10 + array::<4>(file, 6)?.iter().fold(0, |size, byte| (size << 7) | usize::from(byte & 0x7F)),
        false => 0,
    };
    let frames = file.get(tag..)?;
    let [0xFF, version @ 0xE0..=0xFF, rates, _] = array(frames, 0)?.map(usize::from) else { return None };
    let start = &frames[..frames.len().min(44)];
    if !start.windows(4).any(|word| matches!(word, b"Xing" | b"Info" | b"VBRI")) {
        return Some(frames);
    }
    let (is_first_version, divisor) = match (version >> 3) & 3 {
        3 => (true, 1),
        2 => (false, 2),
        _ => (false, 4),
    };
    let hertz = [44_100_usize, 48_000, 32_000].get((rates >> 2) & 3)? / divisor;
    let kilobits = KILOBITS[usize::from(is_first_version)].get(rates >> 4)?;
    let samples = if is_first_version { 1152 } else { 576 };
    frames.get(samples * kilobits * 125 / hertz + ((rates >> 1) & 1)..)
}
