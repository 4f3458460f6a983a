from demur.ledger.times import Bound as Bound
from demur.ledger.times import Moment as Moment
