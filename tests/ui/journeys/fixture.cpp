#include "tests/ui/journeys/fixture.h"

#include <QDir>
#include <QSettings>
#include <QThread>

#include <QLineEdit>
#include "jobs/tune.h"
#include "support/file.h"
#include "tests/ui/driver/simulated_trace.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace tilewright::ui {
namespace {

class ImaginaryBackend : public Backend {
 public:
  explicit ImaginaryBackend(std::shared_ptr<ImaginaryGpu> gpu) : Backend({}), gpu_(std::move(gpu)) {}

  Result<gpu::Inventory> devices(const Control& /*control*/) override {
    if (!gpu_->present) return gpu::Inventory{.why_no_gpu = "there is no NVIDIA driver"};
    return gpu::Inventory{.host = "nowhere",
                          .cards = {{0, "Imaginary GPU", 9, 0, "sm_90a", 132, 0, 0, 0, 3e12}}};
  }

  /// Its PTX has a line for each line of the CUDA, in reverse.
  Result<CompileReport> compile(const Request& request, const Control& control) override {
    while (!gpu_->compiles_end && !control.stop.stop_requested()) QThread::msleep(2);
    CompileReport report{.kernels = {{.registers = 77}}, .why_no_sass = "nvdisasm is missing"};
    for (auto line = std::ssize(build(request.text, typical_card(default_target()))->cuda.listing.lines) - 1;
         line >= 0; --line) {
      report.ptx.text += "mov line" + std::to_string(line) + ";\n";
      report.ptx.cuda_lines.push_back(static_cast<int>(line));
    }
    return report;
  }

  Result<Measurement> bench(const Request& request, gpu::Method method, const Control& control) override {
    await_allowance(control);
    const auto schedule = read_schedule(request.text, request.overrides);
    if (!schedule) return tl::unexpected(schedule.error());
    const Workload& workload = schedule->workload;
    Measurement made{workload.sample_sizes(), std::string(name_of(workload.input_type())), workload.layout()};
    for (const Knob& knob : schedule->knobs) made.knobs[knob.name] = knob.value;
    made.routing = routing_text(workload);
    made.device = "Imaginary GPU";
    made.ok = made.sizes[Axis::M] != ImaginaryGpu::kFaultingSize;
    if (!made.ok) {
      made.failure = "an illegal address";
      return made;
    }
    const auto at = [&](double tflops) {
      const double us = made.tflops_at(1) / tflops;
      return gpu::Timing{us, us * 0.99, us * 1.01, {us}};
    };
    const double tflops = made.knobs.contains("stages") && made.knobs["stages"] == "3" ? 110 : 100;
    gpu::Baseline cublas{at(125)};
    if (made.sizes[Axis::M] == ImaginaryGpu::kPaddedSize) {
      cublas.kind = "padded copies";
      cublas.labelled_us["plain"] = 999;
    }
    made.times = {at(method == gpu::kDefaultMethod ? tflops : 2 * tflops), cublas};
    return made;
  }

  Result<ProfileReport> profile(const Request& request, const Control& /*control*/) override {
    const auto side = [](const char* kernel, double busy, double stalled) {
      return gpu::CallProfile{{{kernel}},
                              {{"tensor_pipe", "Tensor pipe busy", "Compute", "%", busy},
                               {"stall_long_scoreboard", "For global memory", "Stalls", "warps", stalled},
                               {"stall_math_pipe_throttle", "For a pipe", "Stalls", "warps", 0.4},
                               {"stall_short_scoreboard", "For shared memory", "Stalls", "warps", 0.3},
                               {"stall_barrier", "At a barrier", "Stalls", "warps", 0.2}}};
    };
    const double busy = request.text.find("stages = 3") == std::string::npos ? 61 : 67;
    return ProfileReport{.profile = {side("matmul_kernel", busy, 2), side("their_kernel", 88, 0.5)}};
  }

  /// The simulator's stamps, so the sizes must be small.
  Result<TraceReport> trace(const Request& request, const Control& control) override {
    await_allowance(control);
    TraceReport report{simulated_trace(request)};
    report.trace.provenance = {request.text, "Imaginary GPU", "sm_90a", "2026-01-02T03:04:05Z", {}, 132, 100,
                               102};
    return report;
  }

  jobs::Sweep sweep(const std::vector<jobs::SweepPoint>& points, gpu::Method method,
                    const jobs::OnPoint& on_point, const Control& control) override {
    for (std::size_t index = 0; index < points.size(); ++index) {
      const jobs::SweepPoint& point = points[index];
      on_point(index, {.source = point.source,
                       .text = point.request.text,
                       .name = point.name,
                       .count = point.count,
                       .measurement = bench(point.request, method, control).value()});
    }
    return {};
  }

  Result<std::shared_ptr<jobs::TuneMachine>> tune_machine(const gpu::Card& card,
                                                          const std::vector<RunnerSpec>& partners,
                                                          const Control& /*control*/) override {
    gpu_->partners = static_cast<int>(partners.size());
    auto machine = std::make_shared<jobs::TuneMachine>();
    machine->card = card;
    machine->threads = 1;
    machine->bench = [this](const Request& request, const BenchOptions& how, const Control& inner) {
      return bench(request, how.method, inner);
    };
    machine->is_lost = [] { return false; };
    return machine;
  }

 private:
  void await_allowance(const Control& control) {
    ++gpu_->started;
    while (gpu_->allowance <= 0 && !control.stop.stop_requested()) QThread::msleep(2);
    --gpu_->allowance;
  }

  std::shared_ptr<ImaginaryGpu> gpu_;
};

}  // namespace

BackendFactory backend_of(const std::shared_ptr<ImaginaryGpu>& gpu) {
  return [gpu](const RunnerSpec&) { return std::make_shared<ImaginaryBackend>(gpu); };
}

void WindowTest::SetUp() {
  QSettings().clear();
  QDir(qt(data_path("").value())).removeRecursively();
  apply_theme(false);
  restart();
}

void WindowTest::restart(const QStringList& files) {
  user.reset();
  user = std::make_unique<Driver>(backend_of(gpu), files);
}

QString WindowTest::write(const QString& name, const QByteArray& bytes) const {
  EXPECT_TRUE(save_file(path(name).toStdString(), bytes.toStdString()));
  return path(name);
}

QString WindowTest::read(const QString& name) const {
  return qt(read_file(path(name).toStdString(), std::size_t{1} << 26).value_or(""));
}

void WindowTest::choose_file(const QString& name) const {
  on_dialog([chosen = path(name)](QWidget& dialog) {
    // QFileDialog::selectFile leaves the name alone once its field has the focus.
    child<QLineEdit>(dialog, "fileNameEdit").setText(chosen);
    QMetaObject::invokeMethod(&dialog, "accept");
  });
}

void WindowTest::sweep(const QString& over, const QString& values) const {
  user->sweep(over, values);
  user->finish();
}

}  // namespace tilewright::ui
