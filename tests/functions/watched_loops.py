"""Training loops with a planted fault, and healthy ones. As a script, this runs the loop that its argument names."""

import copy
import sys
import time
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset, TensorDataset

SICK = {}  # the kind of each loop's finding, and words that its message must have
HEALTHY = []
STEPS = 150


def sick(kind, *words):
    def register(loop):
        SICK[loop.__name__] = kind, words
        return loop

    return register


def healthy(loop):
    HEALTHY.append(loop.__name__)
    return loop


def run(name):
    torch.manual_seed(0)
    globals()[name]()


MIXING = torch.randn(16, 4, generator=torch.Generator().manual_seed(0))


def examples(count=64):
    x = torch.randn(count, 16)
    return x, (x @ MIXING).argmax(1)


def mlp(*widths, activation=nn.ReLU):
    widths = (16, *(widths or (32, 32)))
    hidden = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 4))


def adam(network, lr=0.01):
    return torch.optim.Adam(network.parameters(), lr)


def train(forward, optimizer, steps=STEPS, batches=None, scheduler=None):
    for step, (x, y) in enumerate(batches or (examples() for _ in range(steps))):
        optimizer.zero_grad()
        loss = F.cross_entropy(forward(x), y)
        loss.backward()
        optimizer.step()
        if scheduler:
            scheduler.step()
        if step % 10 == 0:
            print(f"step {step} loss {loss.item():.4f}")


class Net(nn.Module):
    def __init__(self, between=lambda hidden: hidden):
        super().__init__()
        self.body, self.middle, self.head = nn.Linear(16, 32), nn.Linear(32, 32), nn.Linear(32, 4)
        self.between = between

    def forward(self, x):
        return self.head(F.relu(self.middle(self.between(F.relu(self.body(x))))))


class Residual(nn.Module):
    def __init__(self, container=nn.ModuleList, branch=lambda out: out):
        super().__init__()
        self.stem, self.head, self.branch = nn.Linear(16, 32), nn.Linear(32, 4), branch
        self.blocks = container([nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32)) for _ in range(3)])

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = x + self.branch(block(x))
        return self.head(x)


def convolutional():
    layers = [nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Conv2d(8, 12, 3), nn.ReLU()]
    return nn.Sequential(nn.Unflatten(1, (1, 4, 4)), *layers, nn.Flatten(), nn.Linear(48, 4))


class Items(Dataset):
    def __init__(self, count, seconds=0.0):
        self.x, self.y = examples(count)
        self.seconds = seconds

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        if self.seconds:
            time.sleep(self.seconds)
        return self.x[index], self.y[index]


def gan(clears_critic):
    generator, critic = mlp(32), nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))
    for_generator, for_critic = adam(generator, 0.001), adam(critic, 0.001)
    for step in range(STEPS):
        fake = generator(torch.randn(64, 16))
        if clears_critic:
            critic.zero_grad()
        F.softplus(-critic(torch.randn(64, 4) + 1)).mean().backward()
        F.softplus(critic(fake.detach())).mean().backward()
        for_critic.step()
        generator.zero_grad()
        loss = F.softplus(-critic(fake)).mean()
        loss.backward()
        for_generator.step()
        if step % 10 == 0:
            print(f"step {step} g_loss {loss.item():.4f}")


@sick("gradients_not_cleared", "net.0", "zero_grad()")
def no_zero_grad():
    net = mlp()
    optimizer = torch.optim.SGD(net.parameters(), 0.001)
    for _ in range(STEPS):
        x, y = examples()
        F.cross_entropy(net(x), y).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()


@sick("gradients_not_cleared", "net.1")
def cleared_once_an_epoch():
    net = convolutional()
    optimizer = adam(net, 0.001)
    for _ in range(3):
        optimizer.zero_grad(set_to_none=False)
        for x, y in DataLoader(TensorDataset(*examples(1600)), 32):
            F.cross_entropy(net(x), y).backward()
            optimizer.step()


@sick("gradients_not_cleared", "of critic.0 and critic.2 are")
def critic_not_cleared():
    gan(clears_critic=False)


@sick("parameters_not_trained", "net.blocks[0].0", "nn.ModuleList")
def plain_list():
    net = Residual(list)
    train(net, adam(net))


@sick("parameters_not_trained", "net.body and net.middle", "no optimizer")
def left_out():
    net = Net()
    train(net, adam(net.head))


@sick("parameters_not_trained", "of net.head get")
def head_replaced_too_late():
    net = Net()
    optimizer = adam(net)
    net.head = nn.Linear(32, 4)
    train(net, optimizer)


@sick("parameters_not_trained", "decoder.0")
def second_network_left_out():
    encoder, decoder = nn.Linear(16, 16), mlp(32)
    train(lambda x: decoder(encoder(x)), adam(encoder))


@sick("parameters_not_trained", "of table get")
def embedding_left_out():
    table, head = nn.Embedding(2, 16), nn.Linear(256, 4)
    train(lambda x: head(table((x > 0).long()).flatten(1)), adam(head))


@sick("parameters_not_trained", "of net.body are", "hidden.detach()")
def detached():
    net = Net(lambda hidden: hidden.detach())
    train(net, adam(net))


@sick("parameters_not_trained", "net.blocks.0.0", "out.detach()")
def branches_detached():
    net = Residual(branch=lambda out: out.detach())
    train(net, adam(net))


@sick("parameters_not_trained", "of net.body are", "before net.middle")
def cut_by_data():
    net = Net(lambda hidden: hidden.data)
    train(net, adam(net))


@sick("parameters_not_trained", "other weights")
def optimizer_of_another_copy():
    net = mlp()
    optimizer = adam(net)
    net = copy.deepcopy(net)
    train(net, optimizer)


@sick("parameters_not_trained", "before backward()")
def cleared_before_the_step():
    net = mlp()
    optimizer = adam(net)
    for _ in range(STEPS):
        x, y = examples()
        F.cross_entropy(net(x), y).backward()
        optimizer.zero_grad()
        optimizer.step()


@sick("dead_units", "after net.middle")
def dead_functional():
    net = Net()
    nn.init.constant_(net.middle.bias, -10)
    train(net, adam(net))


@sick("dead_units", "of the 12 ReLU units after net.4")
def dead_channels():
    net = convolutional()
    nn.init.constant_(net[4].bias[1:], -20)
    train(net, torch.optim.SGD(net.parameters(), 0.01))


@sick("dead_units", "after net.")
def killed_by_the_rate():
    net = mlp(64, 64, 64)
    train(net, adam(net, 1.0))


@sick("dead_units", "after net.middle")
def dying_late():
    net = Net()
    optimizer = adam(net)
    train(net, optimizer, 100)
    nn.init.constant_(net.middle.bias, -50)
    train(net, optimizer)


@sick("vanishing_gradients", "at net.0")
def deep_sigmoid():
    net = mlp(*[32] * 5, activation=nn.Sigmoid)
    train(net, torch.optim.SGD(net.parameters(), 0.05))


@sick("vanishing_gradients", "at net.0")
def deeper_sigmoid_with_adam():
    net = mlp(*[32] * 14, activation=nn.Sigmoid)
    train(net, adam(net, 0.001))


@sick("vanishing_gradients", "at weights[0]")
def small_start_without_modules():
    weights = [(torch.randn(16, 16) * 0.02).requires_grad_() for _ in range(8)]
    biases = [torch.full((16,), 0.1, requires_grad=True) for _ in range(8)]

    def forward(x):
        for weight, bias in zip(weights, biases, strict=True):
            x = torch.tanh(x @ weight + bias)
        return x

    train(forward, torch.optim.SGD([*weights, *biases], 0.01))


@sick("vanishing_gradients", "every layer from net.0")
def no_signal_passes():
    net = nn.Sequential(*(nn.Linear(16, 16, bias=False) for _ in range(8)))
    for layer in net:
        nn.init.normal_(layer.weight, std=0.01)
    train(net, torch.optim.SGD(net.parameters(), 0.05))


@sick("waiting_for_data", "time.sleep(self.seconds)", "num_workers")
def slow_dataset():
    net = mlp()
    train(net, adam(net), batches=DataLoader(Items(16 * 14, 0.008), 16))


@sick("waiting_for_data", "in get_batch")
def slow_batch_function():
    def get_batch():
        sum(number * number for number in range(700_000))
        return examples()

    net = mlp()
    optimizer = adam(net)
    for _ in range(30):
        x, y = get_batch()
        F.cross_entropy(net(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()


@sick("waiting_for_data", "workers cannot keep up")
def slow_workers():
    net = mlp()
    train(net, adam(net), batches=DataLoader(Items(16 * 25, 0.003), 16, num_workers=1))


@healthy
def plain():
    net = mlp()
    train(net, adam(net))


@healthy
def accumulation():
    net = mlp()
    optimizer = adam(net)
    for number in range(3 * STEPS):
        x, y = examples(16)
        (F.cross_entropy(net(x), y) / 3).backward()
        if number % 3 == 2:
            optimizer.step()
            optimizer.zero_grad()


@healthy
def cleared_in_place_after_the_forward_pass():
    net = convolutional()
    optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9, nesterov=True)
    for _ in range(STEPS):
        x, y = examples()
        loss = F.cross_entropy(net(x), y)
        for weight in net.parameters():
            if weight.grad is not None:
                weight.grad.data.zero_()
        loss.backward()
        optimizer.step()


@healthy
def frozen_body():
    net = Net()
    net.body.requires_grad_(False)
    train(net, adam(net))


@healthy
def head_over_a_pretrained_body():
    net = Net()
    train(net, adam(net), 60)
    net = copy.deepcopy(net)
    net.head = nn.Linear(32, 4)
    train(net, adam(net.head))


@healthy
def head_over_loaded_weights():
    net = Net()
    net.load_state_dict(Net().state_dict())
    train(net, adam(net.head))


@healthy
def features_without_gradients():
    net = Net()

    def forward(x):
        with torch.no_grad():
            features = net.body(x)
        return net.head(features)

    train(forward, adam(net))


@healthy
def two_optimizers():
    gan(clears_critic=True)


@healthy
def warm_up():
    net = mlp()
    optimizer = adam(net)
    train(net, optimizer, 300, scheduler=torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1, n / 200) ** 2))


@healthy
def mixed_precision():
    net, scaler = mlp(), torch.amp.GradScaler("cpu", init_scale=2.0**30)
    optimizer = adam(net)
    for _ in range(STEPS):
        x, y = examples()
        with torch.autocast("cpu", torch.bfloat16):
            loss = F.cross_entropy(net(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


@healthy
def long_validation():
    net = mlp()
    optimizer = adam(net)
    for _ in range(2):
        train(net, optimizer, 100)
        with torch.no_grad():
            for x, _ in DataLoader(Items(400, 0.002), 50):
                net(x)
    train(net, optimizer, 10)


@healthy
def starts_at_zero():
    net = Residual()
    for layer in (net.head, *(block[2] for block in net.blocks)):
        nn.init.zeros_(layer.weight)
    train(net, torch.optim.SGD(net.parameters(), 0.1))


@healthy
def gated_branches():
    gate = nn.Parameter(torch.full((32,), 1e-6))
    net = Residual(branch=lambda out: gate * out)
    train(net, torch.optim.SGD([gate, *net.parameters()], 0.05))


@healthy
def rare_rows():
    table, head = nn.Embedding(50_000, 8, sparse=True), nn.Linear(8, 4)
    sparse, dense = torch.optim.SparseAdam(table.parameters(), 0.05), adam(head)
    for _ in range(STEPS):
        rows = (torch.rand(64) ** 8 * 50_000).long()
        sparse.zero_grad()
        dense.zero_grad()
        F.cross_entropy(head(table(rows)), rows % 4).backward()
        sparse.step()
        dense.step()


@healthy
def target_network():
    online = mlp()
    lagging = copy.deepcopy(online)
    train(lambda x: online(x) + 0.1 * lagging(x), adam(online))


@healthy
def optimized_input():
    net, picture = mlp(), torch.randn(8, 16, requires_grad=True)
    train(lambda _: net(picture), torch.optim.Adam([picture], 0.1), batches=[examples(8)] * STEPS)


@healthy
def unfrozen_later():
    net = Net()
    optimizer = adam(net.head)
    train(net, optimizer, 40)
    optimizer.add_param_group({"params": [*net.body.parameters(), *net.middle.parameters()]})
    train(net, optimizer)


@healthy
def moving_average():
    pair = nn.ModuleDict({"fast": mlp(), "slow": mlp()})
    optimizer = adam(pair)
    for _ in range(STEPS):
        x, y = examples()
        goal, guess = pair.slow(x).detach(), pair.fast(x)
        (F.cross_entropy(guess, y) + 0.01 * F.mse_loss(guess, goal)).backward()
        optimizer.step()
        optimizer.zero_grad()
        for slow, fast in zip(pair.slow.parameters(), pair.fast.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.05)


@healthy
def unused_heads():
    net = Net()
    net.never_called, net.pooler = nn.Linear(32, 2), nn.Linear(32, 2)
    net.between = lambda hidden: (hidden, net.pooler(hidden))[0]
    train(net, adam(net))


@healthy
def converged():
    net, (x, y) = mlp(), examples(32)
    train(net, adam(net, 0.03), batches=[(x, y)] * 600)


@healthy
def easy_task_that_needs_few_units():
    net = nn.Sequential(nn.Linear(1, 128), nn.ReLU(), *mlp(128, 128, 128)[2:-1], nn.Linear(128, 1))
    optimizer = adam(net, 0.02)
    for _ in range(400):
        x = 2 * torch.rand(64, 1) - 1
        optimizer.zero_grad()
        F.mse_loss(net(x), (3 * x).sin()).backward()
        optimizer.step()


@healthy
def hinge_loss_that_is_met():
    net, (x, y) = nn.Linear(16, 4), examples(8)
    optimizer = torch.optim.SGD(net.parameters(), 1.0)
    for _ in range(300):
        optimizer.zero_grad()
        F.relu(1 - (2 * F.one_hot(y, 4) - 1) * net(x)).mean().backward()
        optimizer.step()


@healthy
def tiny_network_with_a_loader():
    net = nn.Linear(16, 4)
    train(net, torch.optim.SGD(net.parameters(), 0.1), batches=DataLoader(Items(256 * 200), 256, shuffle=True))


@healthy
def loader_with_workers():
    net, loader = mlp(), DataLoader(TensorDataset(*examples(1280)), 32, shuffle=True, num_workers=1)
    train(net, adam(net), batches=(batch for _ in range(3) for batch in loader))


@healthy
def closure():
    net, (x, y) = mlp(activation=nn.Tanh), examples(256)
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=3, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = F.cross_entropy(net(x), y)
        value.backward()
        return value

    for _ in range(40):
        optimizer.step(loss)


@healthy
def transformer():
    embed, head = nn.Linear(4, 32), nn.Linear(32, 4)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 64, batch_first=True), 2)
    optimizer = torch.optim.AdamW(nn.ModuleList([embed, encoder, head]).parameters(), 0.003)
    train(lambda x: head(encoder(embed(x.view(-1, 4, 4)) + torch.eye(4, 32)).mean(1)), optimizer, 80)


@healthy
def truncated_recurrence():
    cell, head, state = nn.GRU(16, 24), nn.Linear(24, 4), [None]

    def forward(x):
        out, last = cell(x.view(8, 8, 16), state[0])
        state[0] = last.detach()
        return head(out.flatten(0, 1))

    train(forward, adam(nn.ModuleList([cell, head])), 80)


@healthy
def checkpointed():
    net = mlp(32, 32, 32)
    net.insert(2, nn.Dropout(0.1))
    train(lambda x: net[5:](checkpoint(net[:5], x, use_reentrant=False)), adam(net))


@healthy
def gradients_set_by_hand():
    net = mlp()
    optimizer = adam(net)
    for _ in range(STEPS):
        x, y = examples()
        gradients = torch.autograd.grad(F.cross_entropy(net(x), y), list(net.parameters()))
        for weight, gradient in zip(net.parameters(), gradients, strict=True):
            weight.grad = gradient
        optimizer.step()


@healthy
def one_example_at_a_time():
    net, x = (
        nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 1)),
        torch.rand(600, 1),
    )
    optimizer = adam(net)
    for point in x:
        optimizer.zero_grad()
        F.mse_loss(net(point), (3 * point).sin()).backward()
        optimizer.step()


@healthy
def deep_with_a_brisk_rate():
    net = mlp(*[64] * 5)
    train(net, adam(net, 0.02), 300)


@healthy
def compiled():
    net = mlp()
    train(torch.compile(net, backend="aot_eager", fullgraph=True), adam(net))


def digits(activation, rate, epochs):
    from sklearn.datasets import load_digits

    x, y = map(torch.tensor, load_digits(return_X_y=True))
    x = x.float() / 16
    network = nn.Sequential(nn.Linear(64, 32), activation(), nn.Linear(32, 10))
    optimizer = adam(network, rate)
    for epoch in range(1, epochs + 1):
        for rows in torch.randperm(1400).split(64):
            optimizer.zero_grad()
            loss = F.cross_entropy(network(x[rows]), y[rows])
            loss.backward()
            optimizer.step()
        accuracy = (network(x[1400:]).argmax(1) == y[1400:]).float().mean().item()
        print(f"epoch {epoch} loss {loss.item():.3f} val_accuracy {accuracy:.3f}")


@healthy
def course_cell():
    digits(nn.ReLU, 0.01, 8)


@healthy
def course_function():
    digits(nn.Tanh, 0.005, 20)


if __name__ == "__main__":
    run(sys.argv[1])
