"""Forms, charts and small controls. They know nothing of projects."""
