//! When a job runs: read from what a model writes, and worked out in a named time zone.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};
use serde::{Deserialize, Serialize};

use crate::sys::text::show::{excerpt, visible};

/// Seconds since 1970.
pub(crate) type Time = i64;

/// How far in the past a timestamp may lie, since an approval takes a while.
const MAX_SECONDS_PAST: Time = 120;

const MAX_BYTES: usize = 500;

const FORMS: &str = "write a delay such as `30m`, `every 2h`, a timestamp such as `2030-01-31T09:00`, or five \
                     cron fields such as `0 9 * * MON-FRI`";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    rule: Rule,
    /// The name of the time zone in the IANA database.
    pub(crate) zone: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    Once(Time),
    /// The job runs at `from` plus each multiple of `seconds`, so that a late run delays no later one.
    Every {
        seconds: i64,
        from: Time,
    },
    Cron(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ScheduleError {
    #[error("`{0}` is no schedule: {FORMS}")]
    Unreadable(String),
    #[error("the cron fields cannot be read ({0}): give minute, hour, day, month and weekday")]
    Fields(String),
    #[error("there is no time zone `{0}`: name one such as `Europe/Oslo` or `UTC`")]
    Zone(String),
    #[error("a job runs at most once a minute")]
    TooOften,
    #[error("a month or a year has no fixed length: use cron fields, such as `0 9 1 * *`")]
    Calendar,
    #[error("that time has passed: it is now {0}")]
    Past(String),
    #[error("that time never comes")]
    Never,
}

fn zone(name: &str) -> Result<TimeZone, ScheduleError> {
    let zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some());
    zone.ok_or_else(|| ScheduleError::Zone(excerpt(name)))
}

fn fields(text: &str) -> Result<Cron, ScheduleError> {
    // As in Vixie's cron, a list of hours counts as fixed times: each fires once when the clocks change.
    let five_fields = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    let parser = five_fields.fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(text).map_err(|cause| ScheduleError::Fields(visible(&cause.to_string()).into()))
}

/// Gives the seconds in a text such as `90m`, `2 hours` or `day`, or `None` if the text is no duration.
fn length(text: &str) -> Option<Result<i64, ScheduleError>> {
    let text = text.replace('M', "m").to_lowercase();
    let length =
        humantime::parse_duration(&text).or_else(|_| humantime::parse_duration(&format!("1 {text}")));
    let seconds = length.ok().filter(|_| text.contains(char::is_alphabetic))?.as_secs();
    if text.contains("month") || text.split(|c: char| !c.is_alphabetic()).any(|unit| unit.starts_with('y')) {
        return Some(Err(ScheduleError::Calendar));
    }
    Some(i64::try_from(seconds).map_err(|_| ScheduleError::Never))
}

/// Reads a timestamp. One with no offset is local to `zone`: a time that the clocks skip is moved on by the
/// gap, and a time that they repeat is taken as the first.
fn instant(text: &str, zone: TimeZone) -> Option<Time> {
    let local = || match text.parse::<ZonedDateTime>() {
        Err(_) if !text.contains('[') => {
            text.parse::<civil::DateTime>().and_then(|time| time.to_zoned_datetime(zone))
        }
        named => named,
    };
    text.parse().or_else(|_| local().map(|time| time.timestamp())).map(Timestamp::as_second).ok()
}

impl Schedule {
    /// Reads a schedule, which must have a run to come.
    pub(crate) fn parse(text: &str, zone_name: &str, now: Time) -> Result<Self, ScheduleError> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let zone = zone(zone_name.trim())?;
        let unreadable = || ScheduleError::Unreadable(excerpt(&text));
        let after = |word: &str| {
            text.split_once(' ').filter(|(first, _)| first.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
        };
        let name = zone.iana_name().unwrap_or_default().to_owned();
        let rule = if text.len() > MAX_BYTES {
            return Err(unreadable());
        } else if let Some(period) = after("every") {
            match length(period).ok_or_else(unreadable)?? {
                ..60 => return Err(ScheduleError::TooOften),
                seconds => Rule::Every { seconds, from: now },
            }
        } else if let Some(delay) = length(after("in").unwrap_or(&text)) {
            Rule::Once(now.saturating_add(delay?))
        } else if let Some(time) = instant(&text, zone) {
            Rule::Once(time)
        } else if text.starts_with('@')
            || text.contains('*')
            || text.split(' ').count() >= 5 && text.starts_with(|c: char| c.is_ascii_digit())
        {
            fields(&text)?;
            Rule::Cron(text.clone())
        } else {
            return Err(unreadable());
        };
        let schedule = Self { rule, zone: name };
        match schedule.rule {
            Rule::Once(time) if time < now - MAX_SECONDS_PAST => Err(ScheduleError::Past(schedule.show(now))),
            _ if schedule.first(now)?.is_none_or(|time| Timestamp::from_second(time).is_err()) => {
                Err(ScheduleError::Never)
            }
            _ => Ok(schedule),
        }
    }

    /// Gives the same rule in another zone. A single run stays at its instant.
    pub(crate) fn in_zone(self, name: &str) -> Result<Self, ScheduleError> {
        Ok(Self { zone: zone(name.trim())?.iana_name().unwrap_or_default().into(), ..self })
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self.rule, Rule::Once(_))
    }

    /// When a job that becomes active `now` is due. A single run is due even if its time has passed.
    pub(crate) fn first(&self, now: Time) -> Result<Option<Time>, ScheduleError> {
        match self.rule {
            Rule::Once(time) => Ok(Some(time)),
            _ => self.after(now),
        }
    }

    /// When the job is next due, if it has fired at `time`.
    pub(crate) fn after(&self, time: Time) -> Result<Option<Time>, ScheduleError> {
        Ok(match &self.rule {
            Rule::Once(_) => None,
            &Rule::Every { seconds, from } => {
                time.checked_add(seconds - (time - from).rem_euclid(seconds.max(1)))
            }
            Rule::Cron(text) => {
                let fields = fields(text)?;
                let zone = zone(&self.zone)?;
                let local = Timestamp::from_second(time).ok().map(|time| time.to_zoned_datetime(zone));
                let next = local.and_then(|time| fields.find_next_occurrence(&time, false).ok());
                next.map(|next| next.timestamp().as_second())
            }
        })
    }

    /// Writes `time` as the clocks of the schedule's zone show it, with the weekday and the offset.
    pub(crate) fn show(&self, time: Time) -> String {
        let Ok(time) = Timestamp::from_second(time) else { return "never".into() };
        let local = time.to_zoned_datetime(zone(&self.zone).unwrap_or(TimeZone::UTC));
        local.strftime("%a %Y-%m-%dT%H:%M:%S%:z").to_string()
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.rule {
            Rule::Once(time) => write!(f, "once, at {}", self.show(*time)),
            Rule::Every { seconds, .. } => {
                write!(f, "every {}", humantime::format_duration(Duration::from_secs(seconds.unsigned_abs())))
            }
            Rule::Cron(text) => write!(f, "`{text}` in {}", self.zone),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(text: &str) -> Time {
        text.parse::<Timestamp>().unwrap().as_second()
    }

    /// The next runs, in UTC and to the minute.
    fn runs(text: &str, now: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::parse(text, "america/chicago", at(now)).unwrap();
        let times =
            std::iter::successors(schedule.first(at(now)).unwrap(), |time| schedule.after(*time).unwrap());
        let show = |time| Timestamp::from_second(time).unwrap().strftime("%m-%d %H:%M").to_string();
        times.take(count).map(show).collect()
    }

    #[test]
    fn each_form_gives_its_runs() {
        for (text, expected) in [
            ("30m", &["01-01 12:30"][..]),
            (" In 2 Hours ", &["01-01 14:00"]),
            ("1h 30M", &["01-01 13:30"]),
            ("every 30m", &["01-01 12:30", "01-01 13:00"]),
            ("Every day", &["01-02 12:00", "01-03 12:00"]),
            ("2027-01-05T09:00", &["01-05 15:00"]),
            ("2027-01-05 09:00:00", &["01-05 15:00"]),
            ("2027-01-05", &["01-05 06:00"]),
            ("2027-01-05T09:00Z", &["01-05 09:00"]),
            ("2027-01-05T09:00+01:00", &["01-05 08:00"]),
            ("2027-01-05T09:00[Asia/Tokyo]", &["01-05 00:00"]),
            ("0 9 * jan MON-tue", &["01-04 15:00", "01-05 15:00"]),
            ("0 9 * * 7", &["01-03 15:00", "01-10 15:00"]),
            ("@daily", &["01-02 06:00", "01-03 06:00"]),
        ] {
            assert_eq!(runs(text, "2027-01-01T12:00Z", 2), expected, "{text}");
        }
    }

    #[test]
    fn a_local_time_stays_put_when_the_clocks_change() {
        assert_eq!(runs("15 7 * * *", "2027-03-13T00:00Z", 2), ["03-13 13:15", "03-14 12:15"]);
    }

    #[test]
    fn a_skipped_or_repeated_local_time_fires_exactly_once() {
        assert_eq!(runs("30 2 * * *", "2027-03-14T00:00Z", 2), ["03-14 08:00", "03-15 07:30"]);
        assert_eq!(runs("30 1 * * *", "2027-11-07T00:00Z", 2), ["11-07 06:30", "11-08 07:30"]);
        assert_eq!(runs("30 1,13 * * *", "2027-11-07T00:00Z", 2), ["11-07 06:30", "11-07 19:30"]);
        assert_eq!(runs("30 * * * *", "2027-11-07T06:00Z", 3), ["11-07 06:30", "11-07 07:30", "11-07 08:30"]);
        // The runner was late, and fired the first half past one in the repeated hour.
        assert_eq!(runs("30 1 * * *", "2027-11-07T07:10Z", 1), ["11-08 07:30"]);
    }

    #[test]
    fn what_is_no_schedule_says_why() {
        for (text, why) in [
            ("tomorrow", "is no schedule"),
            ("30", "is no schedule"),
            ("", "is no schedule"),
            ("every monday at 9", "is no schedule"),
            ("2027-02-30T09:00", "is no schedule"),
            ("every 10s", "once a minute"),
            ("every 0m", "once a minute"),
            ("every month", "no fixed length"),
            ("0 25 * * *", "cron fields cannot"),
            ("* * * * * *", "cron fields cannot"),
            ("5/15 * * * *", "*/15"),
            ("@reboot", "cron fields cannot"),
            ("0 0 30 2 *", "never comes"),
            ("99999999999d", "never comes"),
            ("2020-01-01T00:00Z", "has passed"),
        ] {
            let error = Schedule::parse(text, "UTC", at("2027-01-01T12:00Z")).unwrap_err().to_string();
            assert!(error.contains(why), "{text}: {error}");
        }
        assert!(matches!(Schedule::parse("1h", "Mars/Base", 0), Err(ScheduleError::Zone(_))));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_refused_or_has_runs_that_move_on(
            text in r"(every |in |@)?[0-9a-zLW#*/,:é -]{0,16}|([*0-9](/[1-9]|,[1-9]|-9)? ){4}[*0-6]",
            now in 1_700_000_000_i64..1_900_000_000,
        ) {
            if let Ok(schedule) = Schedule::parse(&text, "Australia/Lord_Howe", now) {
                prop_assert!(schedule.first(now).unwrap().unwrap() >= now - MAX_SECONDS_PAST);
                prop_assert!(schedule.after(now).unwrap().is_none_or(|next| next > now));
            }
        }
    }
}
