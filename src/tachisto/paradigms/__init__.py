"""A folder for each kind of study: its data, its task, its analysis and its report sections."""
