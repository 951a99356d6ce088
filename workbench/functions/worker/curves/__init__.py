"""Draw curves for code that never calls `wb.report`, from its printed lines, progress bars, framework and logger.

    printed text -> streams -> lines, tables, line_templates -> surroundings --+
    tqdm -> bars --------------------------------------------------------------+-> recorder -> duplicates -> rows
    Lightning, Hugging Face -> lightning, hugging_face ------------------------+
    TensorBoard, W&B, Trackio -> loggers --------------------------------------+

A "split" here is the part of the data that a metric is measured on, such as "train", "val" or "test".
"""
