"""How scores, sets of nodes and an experiment's data are named to the reader."""

from typing import Any

from nodereg_jax.data.twitch import MUSAE_FEATURES

SCORES = {
  "accuracy": "Accuracy",
  "balanced_accuracy": "Balanced accuracy",
  "macro_f1": "Macro-F1",
  "auc": "AUC",
}
RANKING_SCORES = {"average_precision": "Average precision"}
SCORE_MEANINGS = {
  "accuracy": "the share of nodes that get the right class",
  "balanced_accuracy": "the share of each class that is found, averaged over the classes",
  "macro_f1": "a score that counts every class equally, and falls with misses and false alarms",
  "average_precision": "how well the class that is sought rises to the top of the ranking",
}
WEIGHTS = {"ignored": "left out", "inverted": "read as distances"}
SETS = {
  "val": "Validation",
  "test": "Test",
  "ood": "Shifted",
  "ood_1": "Shifted 1",
  "ood_2": "Shifted 2",
  "ood_3": "Shifted 3",
  "ood_unseen": "Shifted, no labelled twin",
  "independent": "Independent graph",
}
# The terms of art in the experts' descriptions.
_TERMS = {
  "features": "are what the columns say about a node, turned into numbers",
  "class means": "give a node the class whose average member it is most like",
  "self-training": "is learning from the labels, and then also from one's own surest predictions",
  "smoothed": "means averaged with the node's neighbours, and then with theirs",
  "thresholds": "are yes-or-no questions, such as whether a number is above 10",
  "degree": "is a node's number of neighbours",
  "clustering": "is how often a node's neighbours are linked to each other",
  "network": "means a neural network, a flexible formula that is tuned to the labels",
  "GCN": "is a neural network that mixes each node with its neighbours",
  "GraphSAGE": "is a neural network that looks at a node and at its neighbours separately",
  "residual": "means that each step of a network also keeps what the step before it knew",
  "NodeReg": "is a rule in training that keeps all nodes' raw scores at a similar strength",
}


def terms_in(descriptions: list[str]) -> dict[str, str]:
  """The terms of art that these use, each with the rest of a sentence that explains it."""
  text = " ".join(descriptions)
  return {term: meaning for term, meaning in _TERMS.items() if term in text}


def describe_graph_gain(gain: dict[str, Any]) -> str:
  """One sentence, from the summary's `graph_gain`."""
  score = (SCORES | RANKING_SCORES)[gain["score"]]
  verdict = "The graph helps" if gain["helps"] else "The graph adds nothing that these labels show"
  low, high = (f"{100 * end:+.1f}" for end in gain["interval"])
  return (
    f"{verdict}: {score[0].lower()}{score[1:]} is {gain['with_edges']:.1%} with its edges and "
    f"{gain['without_edges']:.1%} without (95% interval of the gain: {low} to {high} points)."
  )


def describe_data(results: dict[str, Any]) -> str:
  """One line that tells splits apart, with what a reader must know about their scores."""
  config, dataset = results["config"], results["dataset"]
  parts = [config["dataset"] + " (a generated graph, not real data)" * dataset["generated"]]
  if config["scenario"] == "noise":
    return f"{parts[0]}, {config['samples']} nodes, signal-to-noise ratio {config['snr']:g}"
  if config["scenario"] == "neighbors":
    if config["inconsistent"] is not None:
      parts.append(f"{100 * config['inconsistent']:g}% of the training nodes inconsistent")
    if config["label_noise"]:
      parts.append(f"{100 * config['label_noise']:g}% of the training and validation labels wrong")
    return ", ".join(parts)
  parts.append(f"protocol {config['protocol']}")
  if config["scenario"] == "imbalance":
    return ", ".join([*parts, f"imbalance ratio {config['imbalance_ratio']:g}"])
  parts.append(f"data seed {config['data_seed']}")
  if config["spurious"] != "offset":
    parts.append(f"spurious columns: {config['spurious']}")
  if twins := dataset.get("ood_with_labelled_twin"):
    parts.append(f"where {twins:.0%} of the shifted nodes are copies of labelled ones")
  if config["dataset"] == "twitch" and dataset["features"] == MUSAE_FEATURES:
    parts.append("on MUSAE's features, so not comparable with the paper")
  return ", ".join(parts)
