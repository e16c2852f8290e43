//! What the name of a variable, a header, an option or a key says about its value.

use super::strength::runs;

/// How strongly a name suggests a credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hint {
    /// It names a setting of a credential, or something that is public, so even a random value is no secret.
    Setting,
    Nothing,
    /// Only a random value is a credential, as under `SESSION` or `SORT_KEY`.
    Possible,
    /// It goes on after the word for a credential, so a value of plain words is a setting, as under `TOKEN_KIND`.
    Qualified,
    /// Any value is withheld, but may be an identifier, as under `STRIPE_KEY`.
    Likely,
    Sure,
}

/// The words that name a credential.
const SURE: &str = "AUTHORIZATION BEARER COOKIE CREDENTIAL CREDENTIALS CREDS JWT MNEMONIC PASS PASSCODE PASSPHRASE \
    PASSWD PASSWORD PASSWORDS PAT PEPPER PSK PSW PSWD PW PWD SECRET SECRETS TOKEN";

/// Words that surely name a credential even where they end a longer word, as in `PGPASSWORD`.
const SURE_ENDINGS: &str = "ACCESSKEY APIKEY APIKEYS APPKEY AUTHKEY DBPASS DBPWD MASTERKEY PASSPHRASE PASSWD PASSWORD \
    PRIVATEKEY PRIVKEY ROOTPW SECRET SECRETKEY SSHPASS TOKEN";

const LIKELY: &str = "KEY KEYS PIN SALT";

const POSSIBLE: &str = "AUTH COOKIES HMAC KEYSTORE KUBECONFIG LICENCE LICENSE LOGIN OAUTH OTP PFX PKCS PRIVATE SEED \
    SESSION SIG SIGNATURE SK TOKENS TOTP";

/// These hold a key although no word of theirs says so.
const KEY_HOLDERS: [&str; 3] = ["IDENTITY_HEADER", "SERVICE_ACCOUNT_", "_P12"];

/// These name an address whose path may be the credential.
const ADDRESSES: &str = "DSN HOOK RPC SAS WEBHOOK";

/// Before `KEY`, these say that it is a credential.
const SECRET_KEYS: &str = "ACCESS ADMIN API APP AUTH CLIENT DECRYPTION ENCRYPTION HMAC JWT LICENCE LICENSE MASTER PRIVATE \
    SECRET SIGNING SUBSCRIPTION";

/// Before `KEY`, these usually say that it is a key into data.
const DATA_KEYS: &str = "BUCKET CLAIM COLUMN COMPONENT CONFIG CONTEXT DATA DESTINATION ENTITY EXPERIMENT FEATURE FIELD FILE FLAG FOREIGN GROUP \
    HASH HOT ID INDEX ISSUE JOB LABEL LEADER LOCK LOOKUP MAP MESSAGE META MODEL OBJECT ORDER ORG ORGANIZATION PARTITION \
    PLAN PREFIX PRIMARY QUEUE RANGE REDIS REPO ROUTE ROUTING ROW SEARCH SHARD SORT SPACE STATE STEP STORAGE STREAM TAG TEAM \
    TENANT TMUX TOPIC TRANSLATION UNIQUE";

/// Before `KEY` or `TOKEN`, these say that it is none, however random it is.
const PUBLIC: &str = "BOS CACHE CLS CONTINUATION EOS GPG IDEMPOTENCY MASK NEXT PAD PAGE PROJECT PUB PUBLIC PUBLISHABLE SEP \
    SHORT SITE STOP UNK";

/// These are such names too, written as one word.
const PUBLIC_KEYS: &str = "CACHEKEY HOSTKEY IKEY PUBKEY PUBLICKEY SITEKEY";

/// After the word for a credential, these name one of its settings.
const SETTINGS: &str = "ACCOUNT ADDR ADDRESS AGE ALG ALGO ALGORITHM ALIAS ARN ATTEMPTS AUD AUDIENCE BACKEND BITS BUDGET BYTES \
    CHARACTERS CHARS CHARSET CMD COLUMN COMMAND COST COUNT DAYS DESKTOP DIR DIRECTORY DISABLED DOMAIN DRIVER DURATION EMAIL ENABLE ENABLED ENCODING \
    ENGINE ENV EXP EXPIRATION EXPIRE EXPIRES EXPIRY FIELD FILE FILENAME FINGERPRINT FOLDER FORMAT HASHER HELPER HOME HOST \
    HOURS HTTPONLY ID IDS INTERVAL ISS ISSUER ITERATIONS LABEL LEEWAY LEN LENGTH LEVEL LIFETIME LIMIT LOCATION MANAGER MAX MECHANISM \
    METHOD MIN MINUTES MODE MODEL MOUNT MS NAME NAMESPACE OWNER PARAM PATH PATTERN PERIOD POLICY PORT PREFIX PROJECT \
    PROMPT PROTOCOL PROVIDER RATE REALM REF REGEX REGION REQUIRED ROLE ROUNDS SAMESITE SCHEME SCOPE SCOPES SECONDS SECS \
    SECURE SERVER SIZE SOCK SOCKET SOURCE STORAGE STORE STRATEGY SUBJECT SUFFIX SYMBOL TABLE TEMPLATE TENANT THRESHOLD \
    TIME TIMEOUT TTL TYPE USER USERNAME VALIDITY VAR VERSION WINDOW";

/// After it, these name where it is sent or had from.
const LOCATORS: &str = "ENDPOINT URI URL";

/// Before `SECRET`, these say that it is the name of one in a cluster.
const NAMED_SECRETS: &str = "EXISTING PULL TLS";

/// After it, these only say which of several it is, or how it is written.
const VARIANTS: &str = "B BACKUP BASE CI CURRENT DEV DEVELOPMENT HASH HEX JSON LIVE LOCAL NEW OLD PEM PREVIOUS PRIMARY PROD \
    PRODUCTION QA RO RW SANDBOX SECONDARY STAGE STAGING STRING TEST V VALUE";

/// At the start of a name, these make it a switch or a number.
const VERBS: &str = "ALLOW DISABLE ENABLE HAS IS MAX MIN NO NUM REQUIRE SHOW SKIP USE";

/// Whether `word` is one of the words of `list`.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    let is_whole = |(at, _): (usize, &str)| {
        let is_start = at == 0 || list.as_bytes()[at - 1] == b' ';
        is_start && list.as_bytes().get(at + word.len()).is_none_or(|next| *next == b' ')
    };
    !word.is_empty() && list.match_indices(word).any(is_whole)
}

impl Hint {
    pub(super) fn of(name: &str) -> Self {
        let words: Vec<_> = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .flat_map(runs)
            .filter(|run| !run.starts_with(|c: char| c.is_ascii_digit()))
            .map(str::to_ascii_uppercase)
            .collect();
        // A browser's bundle shows `NEXT_PUBLIC_MAPS_KEY` and its like to everyone.
        let is_published = words.iter().take(2).any(|word| word == "PUBLIC");
        let is_bundler_login = name.starts_with("BUNDLE_") && name.contains("__");
        let holds_key = is_bundler_login || KEY_HOLDERS.iter().any(|holder| name.contains(holder));
        let is_variable = !name.contains(char::is_lowercase);
        let hints = (0..words.len()).map(|at| Self::of_word(&words, at, is_variable));
        match hints.filter(|hint| *hint != Self::Nothing).max() {
            Some(hint) if is_among(&words[0], VERBS) => hint.min(Self::Possible),
            Some(Self::Likely) if is_published => Self::Setting,
            None if holds_key && !words.last().is_some_and(|last| is_among(last, SETTINGS)) => Self::Possible,
            hint => hint.unwrap_or(Self::Nothing),
        }
    }

    /// What the word `at` suggests, given the words around it.
    fn of_word(words: &[String], at: usize, is_variable: bool) -> Self {
        let word = words[at].as_str();
        let previous = at.checked_sub(1).map_or("", |before| words[before].as_str());
        let following = || words[at + 1..].iter().filter(|word| !is_among(word, VARIANTS));
        let is_key = matches!(word, "KEY" | "KEYS");
        let ends_like_key = word.ends_with("KEY") || word.ends_with("PASS");
        let alone = if is_key && is_among(previous, SECRET_KEYS) {
            Self::Sure
        } else if (is_key || word == "TOKEN") && is_among(previous, PUBLIC) {
            // A project's token opens it, while its key only names it.
            if word == "TOKEN" && previous == "PROJECT" { Self::Sure } else { Self::Setting }
        } else if is_key && (!is_variable || is_among(previous, DATA_KEYS)) {
            Self::Possible
        } else if is_among(word, PUBLIC_KEYS) {
            Self::Setting
        } else if word == "SECRET" && is_among(previous, NAMED_SECRETS) {
            Self::Possible
        } else if is_among(word, SURE) || SURE_ENDINGS.split(' ').any(|ending| word.ends_with(ending)) {
            Self::Sure
        } else if is_among(word, LIKELY) || word == "AUTH" && at > 0 {
            if is_variable { Self::Likely } else { Self::Possible }
        } else if is_among(word, POSSIBLE) || is_among(word, ADDRESSES) || ends_like_key {
            Self::Possible
        } else {
            return Self::Nothing;
        };
        match following().next_back() {
            None => alone,
            // The `secret_id` of a Vault role is its password.
            Some(last) if word == "SECRET" && last == "ID" => Self::Possible,
            Some(last) if is_among(last, SETTINGS) => Self::Setting,
            Some(last) if is_among(last, LOCATORS) && !is_among(word, ADDRESSES) => Self::Setting,
            Some(_) if alone < Self::Sure || !is_variable => alone.min(Self::Possible),
            Some(_) if following().any(|word| is_among(word, SETTINGS) || word == "HEADER") => Self::Possible,
            Some(_) if word.starts_with("PASSW") => Self::Sure,
            Some(_) => Self::Qualified,
        }
    }
}

/// Whether this name alone says that a variable, a header, an option or a key holds a credential.
pub(crate) fn names_credential(name: &str) -> bool {
    Hint::of(name) >= Hint::Qualified
}

/// Whether the shell or the terminal sets this variable to something that only looks like a credential.
pub(super) fn is_of_the_shell(name: &str) -> bool {
    let known =
        "ATUIN_SESSION HYPRLAND_INSTANCE_SIGNATURE LS_COLORS OLDPWD PATH PWD STARSHIP_SESSION_KEY WT_SESSION";
    is_among(name, known) || name.starts_with("BASH_FUNC_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_from_a_plain_setting_by_its_name() {
        for name in
            ["WEATHER_KEY", "api_key", "X-Api-Key", "Authorization", "--token", "DB_PASSWORD_2", "apiKey"]
        {
            assert!(names_credential(name), "{name}");
        }
        for name in
            ["BASE_URL", "MODEL", "max_tokens", "sort_key", "page_token", "TOKEN_FILE", "KEYBOARD", ""]
        {
            assert!(!names_credential(name), "{name}");
        }
    }
}
