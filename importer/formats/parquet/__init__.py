"""Parquet files, as Aurora, Hive, Spark and Arrow write them."""
