"""The static site that `charge report` writes."""

from charge.report.site.build import write_report

__all__ = ["write_report"]
