"""Does the stored evidence support what an experiment's write-up says?

This is the public API. Each name is imported when first used, so that `import audit` costs nothing.
"""

lazy from . import spelling as spelling
lazy from . import wording as wording
lazy from .comparisons.analysis import Paired as Paired
lazy from .comparisons.baselines import Misplaced as Misplaced
lazy from .comparisons.comparison import Comparison as Comparison
lazy from .comparisons.fragility import Carrier as Carrier
lazy from .comparisons.identical import Agreement as Agreement
lazy from .comparisons.leniency import Regraded as Regraded
lazy from .comparisons.pairing import DisjointError as DisjointError
lazy from .comparisons.pairing import Pairing as Pairing
lazy from .comparisons.training import Evaluation as Evaluation
lazy from .comparisons.training import Exposure as Exposure
lazy from .comparisons.truncation import Cut as Cut
lazy from .engine.bind import BindResult as BindResult
lazy from .engine.bind import bind as bind
lazy from .engine.check import CheckResult as CheckResult
lazy from .engine.check import check as check
lazy from .engine.compare import CompareResult as CompareResult
lazy from .engine.compare import compare as compare
lazy from .engine.dossier import Dossier as Dossier
lazy from .engine.gate import GateResult as GateResult
lazy from .engine.gate import gate as gate
lazy from .engine.init import init as init
lazy from .engine.note import NoteResult as NoteResult
lazy from .engine.note import note as note
lazy from .engine.registry import define_check as define_check
lazy from .engine.replay import ReplayResult as ReplayResult
lazy from .engine.replay import replay_responses as replay_responses
lazy from .engine.rescore import RescoreResult as RescoreResult
lazy from .engine.rescore import rescore as rescore
lazy from .errors import AuditError as AuditError
lazy from .errors import UnreadableError as UnreadableError
lazy from .evidence.column import level_text as level_text
lazy from .evidence.evaluate import Value as Value
lazy from .evidence.findings import Finding as Finding
lazy from .evidence.findings import Related as Related
lazy from .evidence.levels import LinkBasis as LinkBasis
lazy from .evidence.levels import LinkEvidence as LinkEvidence
lazy from .evidence.levels import decide_severity as decide_severity
lazy from .evidence.location import Location as Location
lazy from .evidence.quantity import Quantity as Quantity
lazy from .evidence.run import Run as Run
lazy from .evidence.statement import Statement as Statement
lazy from .evidence.stored import StoredValue as StoredValue
lazy from .evidence.table import ItemTable as ItemTable
lazy from .history.hashes import BrokenHash as BrokenHash
lazy from .history.repository import Commit as Commit
lazy from .history.superseded import Superseded as Superseded
lazy from .readers.reader import Reader as Reader
lazy from .readers.structure import read_table as read_table
lazy from .scoring.matching import matching_scorer as matching_scorer
lazy from .scoring.rescoring import Rescoring as Rescoring
lazy from .stats.counts import Count as Count
lazy from .stats.counts import fisher as fisher
lazy from .stats.intervals import ALPHA as ALPHA
lazy from .weights.receipt import receipt as receipt

__all__ = [name for name in dir() if not name.startswith("_")]
