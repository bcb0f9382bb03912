//! Makes a predicate of a Polars expression.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use polars::prelude::{Engine, Expr, IntoLazy, LazyFrame, PolarsError, PolarsResult};
use polars_plan::plans::all_elementwise;

use super::lazy::to_frame;
use crate::base::error::{Error, Result};
use crate::columns::polars_arrays::to_arrays;
use crate::jobs::scan::Scan;

const MASK: &str = "shardframe mask";

impl Scan {
    /// Keeps only the rows for which a Polars expression is true, as [`with_predicate`](Self::with_predicate) does.
    ///
    /// The expression must name its columns, and judge each row on its own. It sees one batch at a time, so a read
    /// fails if it has a mean, a rank or a shift. Put those in the query.
    ///
    /// ```
    /// use polars::prelude::*;
    ///
    /// let clicked = shardframe::Scan::new("examples/data/clicks@2").with_filter(col("label").eq(lit(1)));
    /// assert_eq!(shardframe::polars::scan(clicked)?.collect()?.height(), 50);
    /// # Ok::<(), PolarsError>(())
    /// ```
    pub fn with_filter(self, filter: Expr) -> Self {
        let name = |node: &Expr| if let Expr::Column(name) = node { Some(name.to_string()) } else { None };
        let columns: BTreeSet<_> = filter.into_iter().filter_map(name).collect();
        self.with_predicate(columns, move |batch| Ok(evaluate(&filter, batch)?))
    }
}

fn evaluate(filter: &Expr, batch: &RecordBatch) -> Result<BooleanArray> {
    let refuse = |reason: &str| {
        Error::invalid(format!("the filter {filter} {reason}")).with_hint("apply it to the LazyFrame instead")
    };
    let failed = |error: PolarsError| Error::invalid(format!("the filter failed: {error}"));
    // It would choose among the columns that the rest of the expression names, and not among all.
    if filter.into_iter().any(|node| matches!(node, Expr::Selector(_))) {
        return Err(refuse("does not name its columns"));
    }
    let frame = to_frame(batch.schema_ref(), std::slice::from_ref(batch)).map_err(failed)?;
    let query = frame.lazy().with_column(filter.clone().alias(MASK));
    if !is_row_wise(query.clone()).map_err(failed)? {
        return Err(refuse("depends on other rows, but would see one batch at a time"));
    }
    mask(query).map_err(failed)
}

fn is_row_wise(query: LazyFrame) -> PolarsResult<bool> {
    let plan = query.to_alp()?;
    Ok(all_elementwise(&Vec::from_iter(plan.lp_arena.get(plan.lp_top).exprs().cloned()), &plan.expr_arena))
}

fn mask(query: LazyFrame) -> PolarsResult<BooleanArray> {
    // The threads of the streaming engine may all be waiting for this scan.
    let frame = query.collect_with_engine(Engine::InMemory)?.unwrap_single();
    let mask = frame.column(MASK)?.as_materialized_series().rechunk();
    mask.bool()?;
    Ok(to_arrays(&mask)?.1[0].as_boolean().clone())
}
