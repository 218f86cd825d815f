//! Finds credentials in text from the cluster, and masks them.
//!
//! It goes by what stands before a credential, or by its shape. A bare password in a sentence has neither.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::tree::REDACTED;

/// One way in which a credential appears.
struct Rule {
    /// The lower-case text has one of these, or the pattern cannot match. Most runs thus compile no pattern.
    clues: &'static [&'static str],
    /// The one group that takes part in a match is the credential.
    pattern: &'static str,
    /// Whether that group is a credential, and not a word of the sentence.
    is_credential: fn(&str) -> bool,
    compiled: OnceLock<Regex>,
}

const fn rule(
    clues: &'static [&'static str],
    pattern: &'static str,
    is_credential: fn(&str) -> bool,
) -> Rule {
    Rule { clues, pattern, is_credential, compiled: OnceLock::new() }
}

static IN_A_URL: [Rule; 4] = [
    // The user and the password. A password may have a slash, but a port is followed by a path.
    rule(&["://"], r#"://(?:([^\s/:@"\[]*:[^\s/"]*[^\s/"0-9][^\s"]*)|([^\s/"]+))@"#, is_any_value),
    rule(&["@tcp("], r#":([^\s:"]+)@tcp\("#, is_any_value),
    // A parameter that is long, or whose name tells.
    rule(
        &["?"],
        r#"(?i)[?&](?:(?:sig|signature|key|code|auth|jwt)=([^\s&"']+)|[a-z0-9_.-]+=([^\s&"']{20,}))"#,
        is_any_value,
    ),
    rule(&["hooks"], r#"(?:hooks\.slack\.com/[a-z]+|/api/webhooks)/([^\s"']+)"#, is_any_value),
];

static IN_A_MESSAGE: [Rule; 10] = [
    rule(&["private key"], r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)", is_any_value),
    rule(
        &["authorization"],
        r#"(?i)authorization\\?"?[:=]\s*\[?\\?"?(?:(?:bearer|basic|token|digest) )?([^\s"'\\\]]{8,})"#,
        is_any_value,
    ),
    rule(&["bearer", "basic"], r"(?i)(?:bearer|basic) +([a-z0-9._~+/=-]{8,})", is_no_word),
    // `token=VALUE`, `"token": "VALUE"` and `--token VALUE`.
    rule(
        &["pass", "pwd", "secret", "token", "key", "credential"],
        r#"(?xi)
        (?:pass(?:word|wd|phrase)|_pass|pwd|secret|token|credentials?|(?:api|access|account|secret|private)[_-]?key)
        (?: \\?["']?\s*=>?\s* (?: \\?"([^"\\]+) | '([^']+) | ([^\s"'\\]+?)(?:&[a-z0-9_-]+=|[\s"'\\]|$) )
          | \\?["']\s*:\s* (?: \\?"([^"\\]+) | '([^']+) ) )
        | --[a-z-]*(?:pass|password|token|secret|api-key)(?:\ +([^\s-]\S*)|",\ ?"([^"]+))
        | <(?:password|token|secret)>([^<]+)"#,
        is_any_value,
    ),
    rule(&["pass"], r#"(?i)pass(?:word|wd|phrase):\s*(?:\\?"([^"\\]+)|([^\s"\\]+))"#, is_any_value),
    rule(&["password"], r#"(?i)password (?:\\?"([^"\\]+)|'([^']+))"#, is_any_value),
    rule(&["%3a%2f%2f"], r"(?i)%3A%2F%2F(\S+?)%40", is_any_value),
    // In a sentence, what follows may be the next word. After `secret` alone comes the name of a Secret.
    rule(
        &["pass", "secret", "token", "key", "credential"],
        r#"(?xi)
        (?: (?:secret|token|credentials?|(?:api|access|secret|private)[_\ -]?key):\s+
          | (?:password|token|api\ key)\ +(?:is\ )? )
        \\?["']?([^\s"'\\,;]{6,})"#,
        is_no_word,
    ),
    rule(
        &["ipmitool", "curl", "sshpass", "racadm"],
        r#"ipmitool\W.*?-P(?:", ?"| ?)([^\s"]+)|curl .*?(?:-u|--user) +(\S+)|(?:sshpass|racadm)(?: .*?)? -p ?(\S+)"#,
        is_any_value,
    ),
    // The shapes of JSON Web Tokens and of well-known services' keys.
    rule(
        &[
            "eyj",
            "ghp_",
            "gho_",
            "ghs_",
            "github_pat_",
            "glpat-",
            "xox",
            "hf_",
            "nvapi-",
            "akia",
            "asia",
            "sha256~",
        ],
        r"(?x)(?-u:\b)
        ( eyJ[A-Za-z0-9_-]{8,}(?:\.[A-Za-z0-9_-]+){1,2}
        | (?:gh[pos]_|github_pat_|glpat-|xox[abp]-|hf_|nvapi-|sha256~)[A-Za-z0-9_-]{20,}
        | (?:AKIA|ASIA)[A-Z0-9]{16} )",
        is_any_value,
    ),
];

/// A flag is a setting, whatever its name.
fn is_any_value(value: &str) -> bool {
    !value.eq_ignore_ascii_case("true") && !value.eq_ignore_ascii_case("false")
}

fn is_no_word(value: &str) -> bool {
    let has_a_digit = value.contains(|letter: char| letter.is_ascii_digit());
    let is_of_mixed_case = value.chars().filter(char::is_ascii_uppercase).count() > 2
        && value.contains(|letter: char| letter.is_ascii_lowercase());
    (has_a_digit || is_of_mixed_case || value.len() >= 24) && !value.contains("://")
}

impl Rule {
    /// `None` if it finds nothing.
    fn apply(&self, text: &str) -> Option<String> {
        let regex = self.compiled.get_or_init(|| Regex::new(self.pattern).expect("the patterns are tested"));
        let masked = regex.replace_all(text, |found: &Captures| self.replacement(found));
        (masked != text).then(|| masked.into_owned())
    }

    fn replacement(&self, found: &Captures) -> String {
        let whole = found.get_match();
        let mut text = whole.as_str().to_owned();
        let group = found.iter().skip(1).flatten().next();
        if let Some(group) = group.filter(|group| (self.is_credential)(group.as_str())) {
            text.replace_range(group.start() - whole.start()..group.end() - whole.start(), REDACTED);
        }
        text
    }
}

fn apply_all<'t, 'r>(rules: impl IntoIterator<Item = &'r Rule>, text: &'t str) -> Cow<'t, str> {
    let lower_case = text.to_ascii_lowercase();
    let mut text = Cow::Borrowed(text);
    for rule in rules {
        if rule.clues.iter().any(|clue| lower_case.contains(clue))
            && let Some(masked) = rule.apply(&text)
        {
            text = Cow::Owned(masked);
        }
    }
    text
}

/// Call it before the text is cut short, since half a URL no longer shows its password to be one.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    if text.is_empty() { Cow::Borrowed(text) } else { apply_all(IN_A_URL.iter().chain(&IN_A_MESSAGE), text) }
}

/// For text in which `KEY=VALUE` has a meaning that must stay.
pub(crate) fn mask_urls(text: &str) -> Cow<'_, str> {
    apply_all(&IN_A_URL, text)
}

/// Whether the value under a key such as `example.com/bmc-password` is likely to be a credential.
pub(crate) fn names_a_credential(key: &str) -> bool {
    const STEMS: [&str; 7] = ["password", "passwd", "passphrase", "secret", "token", "credential", "key"];
    const WORDS: [&str; 5] = ["pass", "pw", "pwd", "creds", "auth"];
    let name = heck::ToSnakeCase::to_snake_case(key.rsplit('/').next().unwrap_or(key));
    STEMS.iter().any(|stem| name.contains(stem)) || name.split('_').any(|word| WORDS.contains(&word))
}

/// Masks every text in `value`, and tells whether it changed any.
pub(crate) fn mask_json(value: &mut Value) -> bool {
    mask_within(value, false)
}

/// `is_embedded` if `value` is a program's own JSON, such as an annotation's. Only there do keys tell of credentials.
fn mask_within(value: &mut Value, is_embedded: bool) -> bool {
    let mut has_changed = false;
    match value {
        Value::String(text) => has_changed = mask_text(text),
        Value::Array(items) => {
            for item in items {
                has_changed |= mask_within(item, is_embedded);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                // A plain `key` is that of a taint or a label.
                if is_embedded && member.is_string() && key != "key" && names_a_credential(key) {
                    *member = REDACTED.into();
                    has_changed = true;
                } else if !key.to_ascii_lowercase().ends_with("selector") {
                    // A selector has the form KEY=VALUE, and must still parse.
                    has_changed |= mask_within(member, is_embedded);
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    has_changed
}

/// Text that is JSON stays JSON.
fn mask_text(text: &mut String) -> bool {
    let masked = if text.starts_with(['{', '['])
        && let Ok(mut embedded) = serde_json::from_str::<Value>(text)
    {
        mask_within(&mut embedded, true).then(|| embedded.to_string())
    } else {
        match mask(text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        }
    };
    let Some(masked) = masked else { return false };
    *text = masked;
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_pattern_compiles() {
        for rule in IN_A_URL.iter().chain(&IN_A_MESSAGE) {
            assert_eq!(rule.apply(""), None);
        }
    }

    #[test]
    fn a_credential_is_masked_and_the_rest_stays() {
        for (template, credential) in [
            ("GET https://@@@bmc.example.com/redfish failed", "root:hunter2"),
            ("GET https://@@@bmc.example.com/redfish failed", "root:p@ss/word"),
            ("clone https://@@@git.example.com/x", "abcdef"),
            ("dial app:@@@tcp(db:3306)/x", "hunter2"),
            ("Get \"https://example.com/x?a=1&token=@@&b=2\": EOF", "abc"),
            ("https://example.com/blob?sv=2024&sig=@@", "abc%2F"),
            ("https://example.com/x?X-Amz-Signature=@@", "0123456789abcdef0123456789"),
            ("post to https://hooks.slack.com/services/@@ failed", "T0/B0/xyz"),
            ("sent Authorization: Bearer @@ and got 401", "abc.def.123"),
            ("sent Authorization: Basic @@", "cm9vdDpodW50ZXI="),
            ("BMC_PASSWORD=@@ was refused", "hunter"),
            ("password: @@", "hunter"),
            ("login with password @@ failed", "hunter2"),
            ("password=\"@@\" was refused", "two words"),
            ("body {\"access_token\": \"@@\"}", "abc"),
            ("body \"{\\\"apiKey\\\":\\\"@@\\\"}\"", "abc"),
            ("invalid token: @@", "s3cr3t-t0ken"),
            ("kubeadm join --token @@ failed", "abcdef.ghijkl"),
            ("ipmitool -H bmc -U root -P @@ power cycle", "hunter"),
            ("rejected @@ as expired", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
            ("login failed for password \"@@\"", "correct horse battery"),
            ("password=@@ was refused", "Xy7&kQ9!z"),
            ("password => @@", "hunter"),
            ("<Password>@@</Password>", "hunter"),
            ("ran [\"bmc\",\"--password\",\"@@\"]", "hunter"),
            ("ran [\"ipmitool\",\"-P\",\"@@\"]", "hunter"),
            ("sshpass -p @@ ssh bmc", "hunter"),
            ("racadm -r bmc -u root -p @@ jobqueue", "calvin"),
            ("sent Authorization: token @@", "abcdefghijkl"),
            ("next=https%3A%2F%2F@@%40bmc", "root%3Ahunter"),
            ("rejected @@", "AKIAIOSFODNN7EXAMPLE"),
        ] {
            let wanted = template.replacen("@@", REDACTED, 1);
            assert_eq!(mask(&template.replacen("@@", credential, 1)), wanted);
            assert_eq!(mask(&wanted), wanted);
        }
    }

    #[test]
    fn an_ordinary_message_stays_whole() {
        for text in [
            "secret \"registry-creds-1234\" not found",
            "failed to fetch anonymous token: unexpected status: 401 Unauthorized",
            "failed to fetch token: Get \"https://10.0.0.1:443/api?timeout=10s\": EOF",
            "pull docker://registry.example.com:5000/driver@sha256:0123456789abcdef",
            "MountVolume.SetUp failed for volume \"kube-api-access-x2b4z\" : token expired",
            "system:serviceaccount:external-secret:ci-1",
            "oidc:alice@example.com",
            "basic authentication failed",
            "automountServiceAccountToken=false",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn embedded_json_stays_json() {
        let embedded = json!({"reason": "use password=\"a b\"", "bmcToken": "abc", "holder": "hw"});
        let mut value = json!({"annotation": embedded.to_string(), "podSelector": "secret=x"});
        assert!(mask_json(&mut value));
        let masked: Value = serde_json::from_str(value["annotation"].as_str().unwrap()).unwrap();
        let reason = format!("use password=\"{REDACTED}\"");
        assert_eq!(masked, json!({"reason": reason, "bmcToken": REDACTED, "holder": "hw"}));
        assert_eq!(value["podSelector"], "secret=x");
    }
}
