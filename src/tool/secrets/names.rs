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
    /// Any value is withheld, but may be an identifier, as under `STRIPE_KEY`.
    Likely,
    Sure,
}

/// The words that name a credential.
const SURE: &str = "AUTHORIZATION BEARER COOKIE CREDENTIAL CREDENTIALS CREDS JWT MNEMONIC PASS PASSCODE PASSPHRASE \
    PASSWD PASSWORD PASSWORDS PAT PEPPER PSK PSW PSWD PW PWD SECRET SECRETS TOKEN";

/// The same, where they end a longer word, as in `PGPASSWORD`.
const SURE_ENDINGS: &str = "ACCESSKEY APIKEY APIKEYS APPKEY AUTHKEY DBPASS DBPWD MASTERKEY PASSPHRASE PASSWD PASSWORD \
    PRIVATEKEY PRIVKEY ROOTPW SECRET SECRETKEY SSHPASS TOKEN";

const LIKELY: &str = "KEY KEYS PIN SALT";

const POSSIBLE: &str = "AUTH COOKIES DSN HMAC HOOK LICENCE LICENSE OAUTH OTP PRIVATE RPC SAS SEED SESSION SIG SIGNATURE \
    TOKENS TOTP WEBHOOK";

/// Before `KEY`, these say that it is a credential.
const SECRET_KEYS: &str = "ACCESS ADMIN API APP AUTH CLIENT DECRYPTION ENCRYPTION HMAC JWT LICENCE LICENSE MASTER PRIVATE \
    SECRET SIGNING SUBSCRIPTION";

/// Before `KEY`, these usually say that it is a key into data.
const DATA_KEYS: &str = "BUCKET COLUMN COMPONENT CONFIG CONTEXT DATA ENTITY EXPERIMENT FEATURE FIELD FILE FLAG FOREIGN GROUP \
    HASH HOT ID INDEX ISSUE JOB LABEL LEADER LOCK LOOKUP MAP MESSAGE META MODEL OBJECT ORDER ORG ORGANIZATION PARTITION \
    PLAN PREFIX PRIMARY QUEUE RANGE REDIS REPO ROUTE ROUTING ROW SEARCH SHARD SORT SPACE STATE STORAGE STREAM TAG TEAM \
    TENANT TOPIC TRANSLATION UNIQUE";

/// Before `KEY` or `TOKEN`, these say that it is none, however random it is.
const PUBLIC: &str = "BOS CACHE CLS CONTINUATION EOS GPG IDEMPOTENCY MASK NEXT PAD PAGE PROJECT PUB PUBLIC PUBLISHABLE SEP \
    SITE STOP UNK";

/// After the word for a credential, these name one of its settings.
const SETTINGS: &str = "ACCOUNT ADDR ADDRESS AGE ALG ALGO ALGORITHM ALIAS ARN ATTEMPTS AUD AUDIENCE BACKEND BITS BUDGET BYTES \
    CMD COLUMN COMMAND COST COUNT DAYS DESKTOP DIR DIRECTORY DISABLED DOMAIN DRIVER DURATION EMAIL ENABLE ENABLED ENCODING \
    ENGINE ENV EXP EXPIRATION EXPIRE EXPIRES EXPIRY FIELD FILE FILENAME FINGERPRINT FOLDER FORMAT HASHER HELPER HOME HOST \
    HOURS HTTPONLY ID IDS INTERVAL ISS ISSUER LABEL LEEWAY LEN LENGTH LEVEL LIFETIME LIMIT LOCATION MANAGER MAX MECHANISM \
    METHOD MIN MINUTES MODE MODEL MOUNT MS NAME NAMESPACE OWNER PARAM PATH PATTERN PERIOD POLICY PORT PREFIX PROJECT \
    PROMPT PROTOCOL PROVIDER RATE REALM REF REGEX REGION REQUIRED ROLE ROUNDS SAMESITE SCHEME SCOPE SCOPES SECONDS SECS \
    SECURE SERVER SIZE SOCK SOCKET SOURCE STORAGE STORE STRATEGY SUBJECT SUFFIX SYMBOL TABLE TEMPLATE TENANT THRESHOLD \
    TIME TIMEOUT TTL TYPE USER USERNAME VALIDITY VAR VERSION WINDOW";

/// After it, these name something that may or may not hold the credential itself.
const HOLDERS: &str = "ENDPOINT HEADER HEADERS URI URL";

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
        let is_variable = !name.contains(char::is_lowercase);
        let hints = (0..words.len()).map(|at| Self::of_word(&words, at, is_variable));
        match hints.filter(|hint| *hint != Self::Nothing).max() {
            Some(hint) if is_among(&words[0], VERBS) => hint.min(Self::Possible),
            hint => hint.unwrap_or(Self::Nothing),
        }
    }

    /// What the word `at` suggests, given the words around it.
    fn of_word(words: &[String], at: usize, is_variable: bool) -> Self {
        let word = words[at].as_str();
        let previous = at.checked_sub(1).map_or("", |before| words[before].as_str());
        let following = || words[at + 1..].iter().filter(|word| !is_among(word, VARIANTS));
        let is_key = matches!(word, "KEY" | "KEYS");
        let alone = if is_key && is_among(previous, SECRET_KEYS) {
            Self::Sure
        } else if (is_key || word == "TOKEN") && is_among(previous, PUBLIC) {
            // A project's token opens it, while its key only names it.
            if word == "TOKEN" && previous == "PROJECT" { Self::Sure } else { Self::Setting }
        } else if is_key && (!is_variable || is_among(previous, DATA_KEYS)) {
            Self::Possible
        } else if is_among(word, SURE) || SURE_ENDINGS.split(' ').any(|ending| word.ends_with(ending)) {
            Self::Sure
        } else if is_among(word, LIKELY) || word == "AUTH" && at > 0 {
            if is_variable { Self::Likely } else { Self::Possible }
        } else if is_among(word, POSSIBLE) {
            Self::Possible
        } else {
            return Self::Nothing;
        };
        match following().next() {
            None => alone,
            // The `secret_id` of a Vault role is its password.
            Some(next) if word == "SECRET" && next == "ID" => Self::Possible,
            Some(_) if following().any(|word| is_among(word, SETTINGS)) => Self::Setting,
            Some(_)
                if alone < Self::Sure || !is_variable || following().any(|word| is_among(word, HOLDERS)) =>
            {
                alone.min(Self::Possible)
            }
            Some(_) => Self::Likely,
        }
    }
}

/// Whether any value of a variable, a header, an option or a key of this name is taken for a credential.
pub(crate) fn names_credential(name: &str) -> bool {
    Hint::of(name) >= Hint::Likely
}

/// Whether the shell or the terminal sets this variable to something that only looks like a credential.
pub(super) fn is_of_the_shell(name: &str) -> bool {
    matches!(name, "PWD" | "OLDPWD" | "PATH" | "LS_COLORS" | "WT_SESSION" | "STARSHIP_SESSION_KEY")
        || name.starts_with("BASH_FUNC_")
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
