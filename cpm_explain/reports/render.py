"""Run a notebook template with papermill, and turn it into one page that needs no other file."""

import tempfile
from pathlib import Path

import jupytext
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbconvert import HTMLExporter
from traitlets import default

from cpm_explain.reports.folder import NOTEBOOK, PAGE, SUMMARY
from cpm_explain.reports.templates import fill

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


class _ThisInterpreter(AsyncKernelManager):
    """Blind to registered kernels, so that "python3" can only be the running interpreter."""

    @default("kernel_spec_manager")
    def _no_registered_kernels(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])


def render(template: Path, folder: Path, title: str) -> None:
    """Run the Markdown notebook `template` in `folder`, and write report.ipynb and report.html.

    The notebook reads what it shows from the folder's summary, so no user's text becomes code.
    """
    folder = folder.resolve()
    notebook = jupytext.read(template)
    notebook.metadata = {"kernelspec": _KERNEL}
    with tempfile.TemporaryDirectory() as profile:  # No start-up script of the user's runs.
        notebook = papermill.execute_notebook(
            notebook,
            None,
            parameters={"summary_file": SUMMARY},
            kernel_manager_class=_ThisInterpreter,
            resources={"metadata": {"path": str(folder)}},
            progress_bar=False,
            # A graceful shutdown sometimes prints a traceback of ipykernel's own.
            shutdown_kernel="immediate",
            extra_arguments=["--log-level=CRITICAL", f"--ipython-dir={profile}"],
        )
    # A report is sent on, so it keeps no path of this machine and no warning.
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, folder / NOTEBOOK)

    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_notebook_node(notebook)
    html = str(fill("cpm_explain/reports/page.html", title=title, body=body))
    (folder / PAGE).write_text(html, encoding="utf-8", newline="\n")
