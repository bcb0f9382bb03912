//! Chooses the members of an archive that make a table, and finds its columns.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use arrow_schema::{Field, Schema, SchemaRef};
use glob::Pattern;

use super::member::Member;
use super::sparse::{self, Sparse};
use super::{Archive, ReadOptions, in_step};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::base::parallel::{Tasks, one_task};
use crate::columns::batching::BatchSize;
use crate::columns::unify::Typing;
use crate::interface::request::{Decoded, number_rows};
use crate::numpy::Header;

/// An archive with its members chosen. None is opened until it is needed.
pub(crate) struct Selection {
    archive: Archive,
    /// These are the names of the columns.
    pub names: Vec<String>,
    /// These members were chosen, but are not among the wanted columns.
    unwanted: Vec<String>,
    pub is_sparse: bool,
    file_name: String,
    options: ReadOptions,
    context: Context,
}

impl Selection {
    /// Chooses the members. If `wanted` is given, only those columns will be read, so the other members need not fit
    /// them.
    pub fn new(
        archive: Archive,
        file_name: &str,
        options: &ReadOptions,
        wanted: Option<&[String]>,
        context: &Context,
    ) -> Result<Self> {
        archive.check_holds_arrays()?;
        let (mut names, mut unwanted) = (select(&archive, options.members.as_deref())?, Vec::new());
        let is_sparse = options.members.is_none() && sparse::is_sparse(&archive, file_name, context);
        if is_sparse {
            names = sparse::COLUMNS.map(String::from).to_vec();
        } else if let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) {
            for name in wanted {
                archive.entry(name)?;
            }
            let wanted: HashSet<_> = wanted.iter().collect();
            unwanted = names.extract_if(.., |name| !wanted.contains(name)).collect();
        }
        context.limits.check_features(names.len(), "members")?;
        for name in &archive.duplicates {
            context.warn(format!("{file_name}: there are several members named {name:?}, and only the last is read"));
        }
        Ok(Self {
            archive,
            names,
            unwanted,
            is_sparse,
            file_name: file_name.into(),
            options: options.clone(),
            context: context.clone(),
        })
    }

    pub fn member(&self, name: &str) -> Result<Member> {
        Member::new(&self.archive, self.archive.entry(name)?, &self.file_name, self.options.arrays, &self.context)
    }

    pub fn fields(&self) -> Result<Vec<(Field, Typing)>> {
        if self.is_sparse {
            return Ok(self.sparse()?.fields()?.into_iter().map(|field| (field, Typing::Declared)).collect());
        }
        let members = self.names.iter().map(|name| self.member(name)).collect::<Result<Vec<_>>>()?;
        self.rows(members.iter().map(|member| (member.entry.name.as_str(), member.header().clone())))?;
        for member in &members {
            member.warn_of_opaque(&self.context);
        }
        members.iter().map(|member| Ok((member.field()?, member.typing()))).collect()
    }

    pub fn has_no_rows(&self) -> bool {
        self.fields().is_ok_and(|fields| fields.iter().any(|(_, typing)| *typing == Typing::NoRows))
    }

    /// Returns the row count that the members agree on, or `None` if all are single items.
    fn rows<'a>(&self, members: impl Iterator<Item = (&'a str, Header)>) -> Result<Option<usize>> {
        if self.options.arrays.row_per_file {
            return Ok(Some(1));
        }
        let mut by_length = BTreeMap::<_, Vec<_>>::new();
        for (name, header) in members.filter(|(_, header)| !header.shape().is_empty()) {
            by_length.entry(header.rows()).or_default().push(format!("{name:?}"));
        }
        if by_length.len() > 1 {
            let groups =
                by_length.iter().rev().map(|(rows, names)| format!("{rows} rows ({})", list_some(names, names.len())));
            return Err(Error::disagreement(format!(
                "the members differ in length: {}",
                list_some(groups, by_length.len())
            ))
            .with_hint(format!(
                "choose those of one length with {}, or read the file as one row with {}",
                option("members"),
                option("row_per_file").flag(true)
            )));
        }
        Ok(by_length.into_keys().next())
    }

    /// Returns the tasks that read the columns of `schema`. `check` sees the type that each has in this archive.
    pub fn read(
        self,
        schema: SchemaRef,
        size: BatchSize,
        (wanted, is_slice): (Range<u64>, bool),
        check: impl Fn(&Field, Typing) -> Result<()>,
    ) -> Result<Tasks<Decoded>> {
        if self.is_sparse {
            let sparse = self.sparse()?;
            for field in sparse.fields()? {
                check(&field, Typing::Declared)?;
            }
            let batches = sparse.batches(schema, size, &self.context)?;
            return Ok(one_task(number_rows(batches, 0)));
        }
        let (mut members, rows) = self.members(&schema, check)?;
        members.iter_mut().for_each(|member| member.is_unchecked |= is_slice && wanted.start > 0);
        let [start, end] = [wanted.start, wanted.end].map(|row| row.min(rows as u64) as usize);
        in_step::tasks(members, schema, start..end, self.options.arrays.row_per_file, size, &self.context)
    }

    /// Returns the members behind the columns of `schema`, and the count of rows. It does not suit a sparse matrix.
    pub fn members(
        &self,
        schema: &Schema,
        check: impl Fn(&Field, Typing) -> Result<()>,
    ) -> Result<(Vec<Member>, usize)> {
        let members = schema.fields().iter().map(|field| self.member(field.name())).collect::<Result<Vec<_>>>()?;
        for member in &members {
            check(&member.field()?, member.typing())?;
        }
        for member in &members {
            member.warn_of_opaque(&self.context);
        }
        let read: HashSet<_> = schema.fields().iter().map(|field| field.name()).collect();
        // The rows must not depend on the projection. A member that is not read may be damaged.
        let header = |name| Some((name, self.archive.header(name).ok()?));
        let unread = self.names.iter().filter(|name| !read.contains(name)).map(String::as_str).filter_map(header);
        let mut rows = self
            .rows(members.iter().map(|member| (member.entry.name.as_str(), member.header().clone())).chain(unread))?;
        if rows.is_none() {
            rows = self.rows(self.unwanted.iter().map(String::as_str).filter_map(header))?;
        }
        Ok((members, rows.unwrap_or(usize::from(!self.names.is_empty()))))
    }

    fn sparse(&self) -> Result<Sparse<'_>> {
        Sparse::new(&self.archive, &self.file_name, self.options.arrays, &self.context)
    }
}

/// Returns the chosen members in archive order. A name that exists is never treated as a glob.
pub(crate) fn select(archive: &Archive, patterns: Option<&[String]>) -> Result<Vec<String>> {
    let mut is_chosen = vec![patterns.is_none(); archive.entries.len()];
    for text in patterns.into_iter().flatten() {
        let exact = archive.position(text).or_else(|| archive.position(text.strip_suffix(".npy")?));
        let matches: Vec<_> = match (exact, Pattern::new(text)) {
            (Some(position), _) => vec![position],
            (None, Ok(pattern)) => archive
                .names()
                .enumerate()
                .filter(|(_, name)| pattern.matches(name))
                .map(|(position, _)| position)
                .collect(),
            (None, Err(_)) => Vec::new(),
        };
        if matches.is_empty() {
            return Err(archive.no_member(text));
        }
        for position in matches {
            is_chosen[position] = true;
        }
    }
    Ok(archive.names().zip(is_chosen).filter(|(_, is_chosen)| *is_chosen).map(|(name, _)| name.into()).collect())
}
