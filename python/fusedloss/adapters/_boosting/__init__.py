"""What the adapters of XGBoost, LightGBM and HistGradientBoosting share."""
