//! Why a dump cannot be read.

use std::io;

use super::collect::collect_command;
use super::limits::Limit;
use super::skipped::Skipped;
use crate::decode::DecodeError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DumpError {
    #[error("{name}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    File { name: String, line: Option<usize>, problem: Problem },
    #[error("the input holds no nodes that can be read{}", summary(skipped))]
    NoNodes { skipped: Vec<Skipped> },
    #[error(
        "{one} and {other} seem to be of two clusters: each has its own {object}, and they share no node"
    )]
    TwoClusters { one: String, other: String, object: String },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Io(io::Error),
    #[error("the archive is damaged: {0}")]
    Archive(String),
    #[error("the archive cannot be read as it is: {0}")]
    UnsupportedArchive(String),
    #[error("invalid {format}: {message}")]
    Syntax { format: &'static str, message: String },
    #[error("the file is truncated: {0}")]
    Truncated(&'static str),
    #[error("this line is part of an object whose beginning is missing")]
    Fragment,
    #[error("{0}")]
    Limit(Limit),
    #[error("{0}")]
    Object(DecodeError),
    #[error("this snapshot has version {found}, and this release reads only {known}")]
    Version { found: String, known: &'static str },
}

/// A problem in a file that the caller will name.
#[derive(Debug)]
pub(super) struct FileError {
    pub line: Option<usize>,
    pub problem: Problem,
}

impl DumpError {
    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        let problem = match self {
            DumpError::File { problem, .. } => problem,
            DumpError::NoNodes { .. } => {
                let command = collect_command(&[], true).join(" ");
                return Some(format!("collect them with: {command} > nodes.json"));
            }
            DumpError::TwoClusters { .. } => return Some("pass one at a time".to_owned()),
        };
        let hint = match problem {
            Problem::Io(error) if error.kind() == io::ErrorKind::NotFound => {
                "-f takes a file, a folder, an archive, or - for standard input"
            }
            Problem::Io(_) => return None,
            Problem::Archive(_) | Problem::Truncated(_) | Problem::Fragment => {
                "copy or collect the file again, in full"
            }
            Problem::UnsupportedArchive(_) => "unpack it, and pass the folder",
            Problem::Syntax { .. } | Problem::Object(_) => "correct the file there, or collect it again",
            Problem::Limit(_) => "if the input is genuine, pass only the files that you need, unpacked",
            Problem::Version { .. } => {
                "upgrade kubectl-nodemaint, or take the snapshot again with this release"
            }
        };
        Some(hint.to_owned())
    }
}

fn summary(skipped: &[Skipped]) -> String {
    let Some(first) = skipped.iter().find(|file| !file.is_normal()).or(skipped.first()) else {
        return String::new();
    };
    match skipped.len() - 1 {
        0 => format!("; skipped {first}"),
        more => format!("; skipped {first} and {more} more"),
    }
}

impl Problem {
    pub(super) fn at(self, line: usize) -> FileError {
        FileError { line: Some(line), problem: self }
    }
}

impl FileError {
    pub fn in_file(self, name: &str) -> DumpError {
        DumpError::File { name: name.to_owned(), line: self.line, problem: self.problem }
    }
}

impl From<Problem> for FileError {
    fn from(problem: Problem) -> Self {
        FileError { line: None, problem }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        let limit = error.get_ref().and_then(|cause| cause.downcast_ref::<Limit>());
        FileError::from(match (limit, error.kind()) {
            (Some(limit), _) => Problem::Limit(*limit),
            _ if error.raw_os_error().is_some() => Problem::Io(error),
            (_, io::ErrorKind::UnexpectedEof) => Problem::Truncated("the archive ends early"),
            _ => Problem::Archive(error.to_string()),
        })
    }
}

impl From<zip::result::ZipError> for FileError {
    fn from(error: zip::result::ZipError) -> Self {
        match error {
            zip::result::ZipError::Io(error) => error.into(),
            zip::result::ZipError::UnsupportedArchive(why) => {
                Problem::UnsupportedArchive(why.to_owned()).into()
            }
            other => Problem::Archive(other.to_string()).into(),
        }
    }
}
