from .stored import load_report as load_report
from .table.report import explain_table as explain_table
from .text.report import explain_text as explain_text
