"""What the contenders must know of the workloads, such as the columns that the job `project` reads."""

SUBJECTS = ["customer", "merchant", "campaign", "delivery"]
MEASURES = {
    "average_order_value_30d": "float",
    "click_through_rate_last_7d": "float",
    "seconds_since_last_purchase": "float",
    "share_of_returned_items": "float",
    "completed_sessions_count": "count",
    "impressions_in_last_24_hours": "count",
    "number_of_support_tickets": "count",
    "last_interaction_uuid": "uuid",
    "recently_viewed_item_ids": "ids",
    "top_category_affinity_ids": "ids",
}
NAMED = {f"{subject}/{measure}": kind for subject in SUBJECTS for measure, kind in MEASURES.items()}
WIDE = [
    f"sensor_{number // 7:03}_{statistic}"
    for number, statistic in enumerate(
        ["mean_abs", "variance", "kurtosis", "skewness", "minimum", "maximum", "zero_rate"] * 100
    )
]

PROJECTIONS = {
    "named": ["customer/average_order_value_30d", "merchant/completed_sessions_count"],
    "wide": ["sensor_010_variance", "sensor_070_maximum"],
    "detection": ["image/object/class/label"],
    "episodes": ["steps/action"],
    "tabular": ["label", "cat_0"],
    "images": ["label"],
}
GZIP = {"gzip", "text_gzip", "pileups"}
# The peers take fewer of these records in a batch.
LARGE = {"images": 64, "detection": 128, "episodes": 8, "pileups": 32, "wide": 256}
