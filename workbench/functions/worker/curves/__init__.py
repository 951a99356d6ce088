"""Draw curves for code that never calls `wb.report`, from its printed lines, its progress bars and its framework.

    printed text -> streams -> lines, tables, line_templates --+
    tqdm -> bars ----------------------------------------------+-> recorder -> rows -> the run's events
    Lightning, Hugging Face -> lightning, hugging_face --------+

A "split" here is the part of the data that a metric is measured on, such as "train", "val" or "test".
"""
