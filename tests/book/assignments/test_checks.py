"""Each check passes the model solution and another style, and fails near misses."""

import re
from functools import cache, partial
from importlib import import_module

import pytest
from solved import filled_in, solution

from cpm_book.assignments.catalogue import ASSIGNMENTS, seed_for
from cpm_book.assignments.class_list import Student
from cpm_book.exercises.checker import CORRECT, WRONG

TASKS = {task: name for name, tasks in ASSIGNMENTS.items() for task in tasks}
FUNCTIONS = [task for task, name in TASKS.items() if ASSIGNMENTS[name][task].has_check]
# Each is a change to the model solution: what to replace, and by what.
OTHER_STYLES = {
    "compare_averages": (".mean()).item()", ".mean()).round(decimals=2)"),
    "sample_pairs": ("Pairs(reviews.ids[base],", "(reviews.ids[base].numpy(),"),
    "make_batches": ("list(map(Batch, *", "iter(zip(*"),
    "cpm_in": ("self.tokens[concept, value]", "self.tokens.flatten(0, 1)[3 * concept + value]"),
    "cpm_hi": (
        "torch.where(in_slice, self.hidden(source), self.hidden(base))",
        "self.hidden(base).lerp(self.hidden(source), in_slice.float())",
    ),
    "proxy_loss": (
        'F.kl_div(log_q, p, reduction="batchmean")',
        "(p * (p.log() - log_q)).sum(1).mean(0, keepdim=True)",
    ),
    "train": ("return losses", "return np.round(losses, 3)"),
    "relative_error": (".mean()).item()", ".mean()).numpy().round(2)"),
    "refine_cluster": (
        "svm.fit(examples, np.arange(len(examples)) < len(members))",
        "svm.fit(examples[::-1], [-1] * len(natural) + [1] * len(members))",
    ),
    "find_concept": (
        "return refine_cluster(discovery, natural, members).decision_function(inputs)",
        "return pd.Series(refine_cluster(discovery, natural, members).decision_function(inputs))",
    ),
    "describe": (
        "column: tuple(sensors[column].iloc[members].quantile([0.25, 0.75]))",
        "column.upper(): np.percentile(sensors[column][margins > 0], [25, 75]).round(2)",
    ),
    "node_score": ("(counts * np.log(shares)).sum()", "(counts * np.log(shares)).sum().round(2)"),
    "neighbours": ("return found", "return reversed(found)"),
    "hill_climb": ("sorted(graph.pred[node])", "graph.predecessors(node)"),
    "graph_effect": ("weights=sizes)", "weights=sizes).round(3)"),
    "ask_model": ("return means[0] - means[1]", "return -np.diff(means).round(2)"),
}
NEAR_MISSES = [
    ("compare_averages", "values == 0", "values != 2"),
    ("compare_averages", ".mean()).item()", ".mean()).abs()"),
    ("sample_pairs", "rng.integers(len(matches))", "0"),
    ("sample_pairs", " and value != labels[concept]", ""),
    ("sample_pairs", "value != labels", "value > labels"),
    ("make_batches", "labels[:, concept] == value", "labels[:, 0] == value"),
    (
        "make_batches",
        "rng.integers(len(pairs.base), size=size * steps)",
        "np.arange(size * steps) % 12",
    ),
    ("cpm_in", "copy.deepcopy(black_box)", "black_box"),
    ("cpm_in", "value=True", "value=False"),
    ("cpm_in", "base != 0", "base >= 0"),
    ("cpm_in", "(black_box)\n", "(black_box)\n        self.forward = black_box.forward\n"),
    ("cpm_in", "self.network.embed(base)", "self.network.embed(base).detach()"),
    ("cpm_hi", "(source), self.hidden(base)", "(base), self.hidden(source)"),
    ("cpm_hi", "self.hidden(source)", "self.hidden(source).detach()"),
    ("cpm_hi", "// (width // 4)", "% 4"),
    ("cpm_hi", "(black_box)\n", "(black_box)\n        self.forward = black_box.forward\n"),
    ("proxy_loss", "temperature**2 * ", ""),
    ("proxy_loss", "batch.counterfactual", "batch.source"),
    ("proxy_loss", "target.detach()", "target"),
    ("proxy_loss", "mimic + weight", "mimic + weight * 1.1"),
    ("proxy_loss", "counterfactual), logits,", "counterfactual), logits.detach(),"),
    ("train", "optimizer.zero_grad()", "pass"),
    ("train", "loss_of(batch)", "loss_of(batches[0])"),
    ("train", "optimizer.step()", "torch.optim.Adam(proxy.parameters(), learning_rate).step()"),
    ("train", "Adam", "AdamW"),
    ("train", "loss.item()", "loss_of(batch).item()"),
    ("relative_error", "logits.softmax(-1) - before", "logits.softmax(-1)"),
    ("relative_error", "norm(dim=1)", "norm(p=1, dim=1)"),
    ("relative_error", "norm(dim=1)", "norm()"),
    ("refine_cluster", "range(10)", "range(2)"),
    ("refine_cluster", "C=0.1", "C=1"),
    ("refine_cluster", "[: len(members)]", "[: sum(svm.predict(discovery))]"),
    ("find_concept", "argmin", "argmax"),
    ("find_concept", "np.bincount(labels).argmin()", "1"),
    ("find_concept", "inputs = z_scores(sensors)", "inputs = sensors.to_numpy()"),
    ("find_concept", "rng.permutation(inputs)", "inputs"),
    ("find_concept", "(discovery, natural, members)", "(discovery, discovery, members)"),
    (
        "find_concept",
        "refine_cluster(discovery, natural, members).decision_function(inputs)",
        "inputs @ discovery[members].mean(0) - 1",
    ),
    ("describe", "size : 2 * size", "size:"),
    ("describe", "- z[members].var()", ""),
    ("describe", ".var()", ".std()"),
    ("describe", "> 0.1", "> 0"),
    ("describe", "[0.25, 0.75]", "[0.2, 0.8]"),
    (
        "describe",
        "wasserstein_distance(z[members], z[closest])",
        "abs(z[members].mean() - z[closest].mean())",
    ),
    ("node_score", "np.log(shares)", "np.log2(shares)"),
    ("node_score", "- 2 ** len(parents)", "- max(1, 2 * len(parents))"),
    ("neighbours", "new.out_degree(sink) == 0 and ", ""),
    ("neighbours", ", (effect, cause)]", "]"),
    ("neighbours", "out_degree(sink)", "out_degree(list(graph)[-1])"),
    ("hill_climb", "graph = best", "return best"),
    *[
        ("hill_climb", "max(neighbours(graph, sink),", f"max([graph, *{moves}],")
        for sizes in ("== graph.size() + 1", ">= graph.size()", "!= graph.size()")
        for moves in [f"(one for one in neighbours(graph, sink) if one.size() {sizes})"]
    ],
    (
        "hill_climb",
        "key=total)",
        "key=lambda one: total(one) > total(graph))",
    ),
    ("graph_effect", ", weights=sizes", ""),
    ("graph_effect", "list(graph.pred[concept])", "[]"),
    ("graph_effect", "nx.has_path(graph, ", "graph.has_edge("),
    ("graph_effect", "len(stratum)", "stratum[concept].sum()"),
    ("ask_model", "table.copy()", "table"),
    ("ask_model", "means[0] - means[1]", "means[0] - model(table).mean()"),
    ("ask_model", "len(table))", "1).repeat(len(table))"),
]
# For a task about the student's own data: the right answer in another style, and a near miss.
FINDINGS = {
    "best_proxy": ("copy.deepcopy(best_proxy).eval()", "CpmIn(black_box)"),
    "effects_in_stars": (
        "{name.title(): torch.tensor(round(one, 2)) for name, one in effects_in_stars.items()}",
        "{name: one / 2 for name, one in effects_in_stars.items()}",
    ),
    "ignored": (
        "{'concept': least.upper(), 'compare_averages': np.float32(claimed).round(2)}",
        "ignored | {'compare_averages': effects_in_stars[least]}",
    ),
    "meanings": (
        "{part: pd.DataFrame(meaning) for part, meaning in meanings.items()}",
        "{p: table[[*meanings[p]]][margins[p] > 0].quantile([0.1, 0.9]) for p in PARTS}",
    ),
    "model_effects": ("pd.Series(model_effects).round(2)", "graph_effects"),
    "findings": (
        "dict(findings, parents=graph.predecessors('prediction'), falsely_blamed=blamed.title())",
        "findings | {'parents': parents - {blamed}}",
    ),
}


def check_of(task):
    return getattr(import_module(f"cpm_book.assignments.{TASKS[task]}.checks"), task)


def answer_to(task, variables):
    return variables[ASSIGNMENTS[TASKS[task]][task].variable or task]


@cache
def cells_of(assignment):
    """The solved notebook's code, after the cell that sets the seed, and without the checks."""
    cells = filled_in(assignment, Student("", "", 0), solution(assignment)).cells
    return [cell.source.partition("\ncheck.")[0] for cell in cells if cell.cell_type == "code"][1:]


def function_for(task, old="", new=""):
    """Run the solution's first eight cells, with a change to one."""
    setup, *cells = cells_of(TASKS[task])
    variables = {}
    exec(setup[: setup.index("load\n") + 5], variables)
    for name, code in zip(ASSIGNMENTS[TASKS[task]], cells[:8], strict=False):
        if name == task:
            assert old in code
            code = code.replace(old, new)
        exec(code, variables)
    return answer_to(task, variables)


def run_solution(assignment, seed):
    """To save time it draws nothing, and of the four proxies trains one: CPM_HI, true pairs."""
    variables = {"SEED": seed}
    for code in cells_of(assignment):
        code = re.sub(r'(?m)(plt\.\w+|nx\.draw\w+)\(.*|, "sampled": [^}]*', "", code)
        code = code.replace("(CpmIn, CpmHi)", "[CpmHi]")
        exec(code, variables)
    return variables


def test_every_task_has_another_style_and_a_near_miss():
    assert set(OTHER_STYLES) == {task for task, *_ in NEAR_MISSES} == set(FUNCTIONS)
    assert {*FUNCTIONS, *FINDINGS} == set(TASKS)


@pytest.mark.parametrize("task", FUNCTIONS)
def test_a_function_in_another_style_passes(task):
    answer = function_for(task, *OTHER_STYLES[task])
    for seed in (0, 123_456_789):
        assert check_of(task).verdict(answer, seed) == (CORRECT, "", "")


@pytest.mark.parametrize(("task", "old", "new"), NEAR_MISSES)
def test_a_near_miss_is_caught_by_the_students_own_check(task, old, new):
    found = check_of(task).verdict(function_for(task, old, new))
    assert found.status == WRONG and "raised" not in found.difference, found


def test_only_an_answer_learned_by_heart_passes_its_check_and_fails_in_marking():
    right = function_for("node_score")
    check = check_of("node_score")
    remembered = {}

    def by_heart(frame, child, parents):
        return remembered.setdefault(child, right(frame, child, parents))

    assert check.verdict(by_heart).status == CORRECT
    assert check.mark(by_heart, 7).status == WRONG

    calls = iter(range(1000))

    def unlucky_once(*arguments):
        """The notebook's check makes four calls."""
        return 0 if next(calls) == 4 else right(*arguments)

    assert check.mark(unlucky_once, 7).status == CORRECT


@pytest.mark.integration
@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_findings_pass_in_another_style_and_fail_as_a_near_miss_or_a_classmates(assignment):
    variables = run_solution(assignment, 11)
    tasks = list(ASSIGNMENTS[assignment])[8:]
    for task in tasks:
        other_style, near_miss = (eval(code, variables) for code in FINDINGS[task])
        assert check_of(task).verdict(other_style, 11) == (CORRECT, "", "")
        assert check_of(task).verdict(near_miss, 11).status == WRONG
    for task in tasks:
        assert check_of(task).verdict(variables[task], 111).status == WRONG


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 300, 50), ids="from_{}".format)
@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_the_solution_earns_every_mark_for_300_ids(assignment, first, monkeypatch):
    if assignment == "proxy":  # a faster form of the same optimiser
        optimizers = import_module("torch.optim")
        monkeypatch.setattr(optimizers, "Adam", partial(optimizers.Adam, fused=True))
    lost = {}
    for number in range(first, first + 50):
        seed = seed_for(assignment, f"s{1000 + number}")
        variables = run_solution(assignment, seed)
        for task, about in ASSIGNMENTS[assignment].items():
            # A function's own check is the same for every id, and only the unseen inputs vary.
            if not about.has_check or number % 10 == 0:
                verdict = check_of(task).verdict(answer_to(task, variables), seed)
                if verdict.status != CORRECT:
                    lost[number, task] = verdict.difference
    assert lost == {}
