//! Tasks that sort, or that work on sorted items.

use crate::{N, numbers};
use impel::prelude::*;
use impel_tests::{assert_same, on_hardware};
use std::cmp::Reverse;

#[test]
fn group_points_by_grid_cell_and_find_the_range_of_each() {
    on_hardware(|device| {
        let cell = |&(x, y): &(u32, u32)| y / 10 * 80 + x / 10;
        let mut host: Vec<_> = numbers(1, 800).into_iter().zip(numbers(2, 800)).collect();
        let mut points = device.upload(&host)?;
        points.sort_by_key(cell)?;
        let (cells, sorted) = (device.range(0..6400), points.iter().map(move |point| cell(&point)));
        let ranges = cells.clone().lower_bound_in(sorted.clone()).zip(cells.upper_bound_in(sorted)).collect()?;

        host.sort_by_key(cell);
        assert_same(&points.to_vec()?, host.iter().copied());
        let start = |c| host.partition_point(|point| cell(point) < c);
        assert_same(&ranges.to_vec()?, (0..6400).map(|c| (start(c), start(c + 1))));
        Ok(())
    });
}

#[test]
fn count_each_value_as_bins_and_as_pairs_and_find_the_most_frequent() {
    on_hardware(|device| {
        let x = device.upload(&[5u32, 2, 0, 5, 2, 7, 2, 5])?;
        assert_eq!(x.iter().histogram(8)?.to_vec()?, [1, 0, 3, 0, 0, 3, 0, 1]);

        let sorted = x.iter().sorted()?;
        let counts = || sorted.iter().map(|v| (v, 1)).reduce_by_key(|a, b| a + b);
        assert_eq!(counts().collect()?.to_vec()?, [(0, 1), (2, 3), (5, 3), (7, 1)]);
        assert_eq!(counts().max_by_key(|&(_, count)| count)?, Some((2, 3)), "the smallest wins a tie");
        Ok(())
    });
}

#[test]
fn order_rows_by_three_columns() {
    on_hardware(|device| {
        let [a, b, c] = [1, 2, 3].map(|seed| numbers(seed, 10));
        let (mut x, mut y, mut z) = (device.upload(&a)?, device.upload(&b)?, device.upload(&c)?);
        (&mut x, &mut y, &mut z).sort()?;
        let mut rows: Vec<_> = (0..N).map(|i| (a[i], b[i], c[i])).collect();
        rows.sort();
        assert_same(&(&x, &y, &z).into_device_iter().collect()?.to_vec()?, rows);
        Ok(())
    });
}

#[test]
fn order_integers_floats_and_pairs_either_way_or_by_a_rule() {
    on_hardware(|device| {
        let mut x = device.upload(&[3u32, 8, 1, 4, 6])?;
        x.sort()?;
        assert_eq!(x.to_vec()?, [1, 3, 4, 6, 8]);
        x.sort_by(|a, b| (a % 2).cmp(&(b % 2)).then(b.cmp(a)))?;
        assert_eq!(x.to_vec()?, [8, 6, 4, 3, 1]);

        let mut floats = device.upload(&[0.5f32, -2.0, 7.0])?;
        floats.sort_by_key(|&v| Reverse(v))?;
        assert_eq!(floats.to_vec()?, [7.0, 0.5, -2.0]);

        let mut pairs = device.upload(&[(2.0f32, 1.0f32), (1.0, 9.0), (2.0, -1.0)])?;
        pairs.sort()?;
        assert_eq!(pairs.to_vec()?, [(1.0, 9.0), (2.0, -1.0), (2.0, 1.0)]);
        Ok(())
    });
}

#[test]
fn sorting_records_and_sorting_separate_columns_agree() {
    #[derive(Clone, Copy, Element)]
    struct Record {
        key: u32,
        value: usize,
    }
    on_hardware(|device| {
        let (mut keys, mut values) = (device.upload(&numbers(1, 500))?, device.range(0..N).collect()?);
        let mut records = keys.iter().zip(&values).map(|(key, value)| Record { key, value }).collect()?;
        assert!(!keys.iter().is_sorted()?);
        records.sort_by(|a, b| a.key.cmp(&b.key))?;
        (&mut keys, &mut values).sort_by_key(|&(key, _)| key)?;
        assert!(keys.iter().is_sorted()?);
        assert!(records.iter().map(|record| (record.key, record.value)).eq((&keys, &values))?);
        Ok(())
    });
}

#[test]
fn combine_two_sorted_lists_in_the_usual_set_ways() {
    on_hardware(|device| {
        let (a, b) = (device.upload(&[0, 2, 4, 4, 6])?, device.upload(&[1, 2, 4, 7])?);
        assert_eq!(a.iter().merge(&b).collect()?.to_vec()?, [0, 1, 2, 2, 4, 4, 4, 6, 7]);
        assert_eq!(a.iter().union(&b).collect()?.to_vec()?, [0, 1, 2, 4, 4, 6, 7]);
        assert_eq!(a.iter().intersection(&b).collect()?.to_vec()?, [2, 4]);
        assert_eq!(a.iter().difference(&b).collect()?.to_vec()?, [0, 4, 6]);
        assert_eq!(a.iter().symmetric_difference(&b).collect()?.to_vec()?, [0, 1, 4, 6, 7]);
        assert_eq!(a.iter().intersection(&b).count()?, 2);
        Ok(())
    });
}

#[test]
fn add_two_sparse_vectors() {
    on_hardware(|device| {
        let (a_index, a_value) = (device.upload(&[2, 3, 8])?, device.upload(&[1.0, 2.0, 3.0])?);
        let (b_index, b_value) = (device.upload(&[1, 3, 8, 9])?, device.upload(&[0.5, 0.25, -1.0, 4.0])?);
        let both =
            a_index.iter().zip(&a_value).ordered_by_key(|entry| entry.0).merge((&b_index, &b_value)).collect()?;
        let (index, value) = both.iter().reduce_by_key(|a, b| a + b).unzip()?;
        assert_eq!((index.to_vec()?, value.to_vec()?), (vec![1, 2, 3, 8, 9], vec![0.5, 1.0, 2.25, 2.0, 4.0]));
        Ok(())
    });
}

#[test]
fn merge_repeated_triangle_corners_into_an_indexed_mesh() {
    on_hardware(|device| {
        let corners =
            device.upload(&[(0.0f32, 0.0f32), (1.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0), (-0.0, 1.0)])?;
        let mut vertices = corners.iter().sorted()?;
        vertices.dedup()?;
        assert_eq!(vertices.to_vec()?, [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)]);
        assert_eq!(corners.iter().lower_bound_in(&vertices).collect()?.to_vec()?, [0, 2, 1, 2, 3, 1]);
        Ok(())
    });
}
