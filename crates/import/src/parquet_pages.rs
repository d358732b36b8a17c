//! Counting the pages of a Parquet file as they are read, since the sizes in its footer may lie.

use std::sync::Arc;

use parquet::bloom_filter::Sbbf;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::RowGroupReader;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

use crate::unpack::Budget;

/// The bytes that a value counts as against a budget, apart from its text.
pub(crate) const VALUE_BYTES: usize = 8;

/// A row group, or the pages of one of its columns. Each page is paid for before any row is built from it.
pub(crate) struct Counted<T> {
    pub(crate) source: T,
    pub(crate) budget: Arc<Budget>,
}

impl RowGroupReader for Counted<Box<dyn RowGroupReader + '_>> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.source.metadata()
    }

    fn num_columns(&self) -> usize {
        self.source.num_columns()
    }

    fn get_column_page_reader(&self, column: usize) -> Result<Box<dyn PageReader>> {
        let source = self.source.get_column_page_reader(column)?;
        Ok(Box::new(Counted { source, budget: Arc::clone(&self.budget) }))
    }

    fn get_column_bloom_filter(&self, column: usize) -> Option<&Sbbf> {
        self.source.get_column_bloom_filter(column)
    }

    fn get_row_iter(&self, projection: Option<Type>) -> Result<RowIter<'_>> {
        RowIter::from_row_group(projection, self)
    }
}

impl PageReader for Counted<Box<dyn PageReader>> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.source.get_next_page()? else { return Ok(None) };
        let bytes = page.buffer().len().max(page.num_values() as usize * VALUE_BYTES);
        self.budget.spend(bytes).map_err(|excess| ParquetError::General(excess.to_string()))?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.source.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.source.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.source.at_record_boundary()
    }
}

impl Iterator for Counted<Box<dyn PageReader>> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
